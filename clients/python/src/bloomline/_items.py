"""Items as the arguments of bulk commands, and bitmaps as answers.

The usual case, a list of strings, runs no Python code for each item.
"""

import struct
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import cast
from zlib import crc32

Item = str | bytes | int

# One round trip takes at most this much, so that it holds the server up for about a millisecond.
MOST_ITEMS = 20_000
MOST_BYTES = 4 << 20
# The server skips this mark at the start of LINES, so an item that starts like it is safe behind it.
MARK = "\ufeff".encode()
BITS = [tuple(bool(byte << bit & 0x80) for bit in range(8)) for byte in range(256)]


def pieces(items: Iterable[Item]) -> Iterator[list[Item]]:
    if isinstance(items, str | bytes | bytearray):
        raise TypeError("give a list of items, not one string")
    rest = iter(items)
    return iter(lambda: list(islice(rest, MOST_ITEMS)), [])


def encode(item: Item) -> bytes:
    if isinstance(item, str):
        return item.encode()
    if isinstance(item, bytes | bytearray | memoryview):
        return bytes(item)
    if isinstance(item, int) and not isinstance(item, bool):
        return b"%d" % item
    raise TypeError(f"an item is a str, bytes or an int, not {type(item).__name__}")


class Piece:
    """Items that go to the server in one round trip."""

    def __init__(self, items: Sequence[Item]) -> None:
        self._encoded: list[bytes] | None = None
        try:
            self._lines = "\n".join(cast(Sequence[str], items)).encode()
        except TypeError:
            self._encoded = [item if type(item) is bytes else encode(item) for item in items]
            self._lines = b"\n".join(self._encoded)
        self.size = len(self._lines)
        # LINES is quicker to put together, but it has no place for a line break or an empty item.
        self._fits_lines = (
            self._lines.count(b"\n") == len(items) - 1
            and b"\r" not in self._lines
            and all(self._encoded or items)
        )
        if not self._fits_lines and self._encoded is None:
            self._encoded = list(map(encode, items))

    def encoded(self) -> list[bytes]:
        if self._encoded is None:
            self._encoded = self._lines.split(b"\n")
        return self._encoded

    def _arguments(self, items: list[bytes]) -> tuple[bytes, ...]:
        if self._fits_lines:
            return b"LINES", MARK + b"\n".join(items)
        return b"LENGTHS", struct.pack(f"<{len(items)}I", *map(len, items)), b"".join(items)

    def whole(self) -> tuple[bytes, ...]:
        """The arguments that end a bulk command with all the items."""
        return (b"LINES", MARK + self._lines) if self._fits_lines else self._arguments(self.encoded())

    def split(self, shards: int) -> tuple[list[int], dict[int, tuple[bytes, ...]]]:
        """The shard of each item, and the arguments for each shard that has some."""
        homes = [checksum % shards for checksum in map(crc32, self.encoded())]
        parts: dict[int, list[bytes]] = {shard: [] for shard in set(homes)}
        for shard, item in zip(homes, self.encoded(), strict=True):
            parts[shard].append(item)
        return homes, {shard: self._arguments(part) for shard, part in parts.items()}


def bits(bitmap: bytes) -> Iterator[bool]:
    return chain.from_iterable(map(BITS.__getitem__, bitmap))
