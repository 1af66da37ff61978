"""What a set does, for both the blocking class and the one for asyncio."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import islice, repeat
from typing import Any, Literal, TypeVar

from . import _layout
from ._errors import BloomlineError, SetNotFound
from ._items import MOST_BYTES, MOST_ITEMS, Item, Piece, bits, encode, pieces
from ._layout import Info, Layout, Shape, is_missing, shown
from ._steps import Call, Steps, call, deliver, pack

Action = Literal["check", "add", "add without renewing", "remove"]
# Looking for a set takes thousands of commands. After a vain search, calls fail at once for this many seconds.
SEARCH_PAUSE = 1.0
S = TypeVar("S", bound="Core")


class Core:
    def __init__(self, client: Any, name: str | bytes, *, shards: int | None = None) -> None:
        """The set of this name. Its kind and shards are found at its first use; above 1,024, give `shards`."""
        self._client, self._name, self._shards = client, encode(name), shards
        self._layout: Layout | None = None
        self._vain_search: tuple[float, str] | None = None
        # Only a small set has these.
        self._shape: Shape | None = None
        self._expiry: bytes | None = None

    @classmethod
    def small(
        cls: type[S],
        client: Any,
        name: str | bytes,
        *,
        capacity: int,
        error: float | None = None,
        window: int | timedelta | None = None,
        deletable: bool = False,
        distinct: bool = False,
        expire: int | timedelta | None = None,
    ) -> S:
        """One of many small sets. It is empty while its key is missing, and each add creates it and sets its expiry."""
        if expire is not None and int(_layout.seconds(expire)) <= 0:
            raise ValueError("expire must be a positive number of seconds")
        small = cls(client, name)
        small._shape = Shape(capacity, error, window, deletable, distinct)
        small._layout = Layout((small._name,), small._shape.kind)
        small._expiry = None if expire is None else _layout.seconds(expire)
        return small

    def __repr__(self) -> str:
        return f"Set({shown(self._name)})"

    def _create(self: S, shape: Shape, exist_ok: bool) -> Steps[S]:
        self._layout = yield from _layout.create(self._client, self._name, shape, self._shards, exist_ok)
        return self

    def _find(self) -> Steps[Layout]:
        if self._vain_search and time.monotonic() < self._vain_search[0] + SEARCH_PAUSE:
            raise SetNotFound(self._vain_search[1])
        try:
            layout = yield from _layout.find(self._client, self._name, self._shards)
            if layout is None:
                raise SetNotFound(f"there is no set named {shown(self._name)}")
        except SetNotFound as error:
            self._vain_search = time.monotonic(), str(error)
            raise
        self._layout = layout
        return layout

    def _layout_now(self) -> Steps[Layout]:
        return self._layout if self._shape and self._layout else (yield from self._find())

    def _info(self) -> Steps[Info]:
        return (yield from _layout.describe(self._client, (yield from self._layout_now())))

    def _clear(self) -> Steps[None]:
        layout = yield from self._layout_now()
        yield from _layout.each(self._client, layout.family + b".CLEAR", layout.keys, is_write=True)

    def _apply(self, action: Action, items: Iterable[Item]) -> Steps[list[bool]]:
        if type(items) is list and 0 < len(items) <= MOST_ITEMS:
            return self._apply_piece(action, items)
        return self._apply_pieces(action, items)

    def _apply_pieces(self, action: Action, items: Iterable[Item]) -> Steps[list[bool]]:
        answers: list[bool] = []
        for some in pieces(items):
            answers += yield from self._apply_piece(action, some)
        return answers

    def _apply_piece(self, action: Action, items: list[Item], searches: int = 2) -> Steps[list[bool]]:
        piece = Piece(items)
        if piece.size > MOST_BYTES and len(items) > 1:
            return (yield from self._apply_halves(action, items))
        layout = self._layout or (yield from self._find())
        if (
            action == "remove"
            and layout.family != b"CF"
            and (layout := (yield from self._layout_now())).family != b"CF"
        ):
            raise BloomlineError(
                f"{shown(self._name)} is a {layout.kind} set, so nothing can be removed from it"
            )
        homes: list[int] = []
        parts: dict[int, tuple[bytes, ...]] = {0: ()}
        if len(layout.keys) == 1:
            calls = [self._call(action, layout, layout.keys[0], piece.whole())]
        else:
            homes, parts = piece.split(len(layout.keys))
            calls = [
                self._call(action, layout, layout.keys[shard], ending) for shard, ending in parts.items()
            ]
        replies = yield from deliver(self._client, calls, is_write=action != "check")
        if not homes and type(replies[0]) is bytes:
            return list(islice(bits(replies[0]), len(items)))

        counts_repeats = layout.kind == "deletable" and action.startswith("add")
        by_shard: dict[int, Iterator[bool]] = {}
        for shard, reply in zip(parts, replies, strict=True):
            # A transaction's reply is a list.
            results = reply if isinstance(reply, list) else [reply]
            error = next((it for it in results if isinstance(it, Exception)), None)
            if error is None:
                by_shard[shard] = (
                    (not had for had in bits(results[0])) if counts_repeats else bits(results[0])
                )
            elif self._shape and is_missing(error):
                by_shard[shard] = repeat(False)
            else:
                refused = [item for at, item in enumerate(items) if not homes or homes[at] == shard]
                by_shard[shard] = iter(
                    (yield from self._apply_again(action, refused, error, layout, searches))
                )
        answers = list(
            map(next, map(by_shard.__getitem__, homes)) if homes else islice(by_shard[0], len(items))
        )
        if counts_repeats:
            firsts = {item: at for at, item in reversed(list(enumerate(piece.encoded())))}
            answers = [
                new and firsts[item] == at
                for at, (item, new) in enumerate(zip(piece.encoded(), answers, strict=True))
            ]
        return answers

    def _apply_halves(self, action: Action, items: list[Item]) -> Steps[list[bool]]:
        first = yield from self._apply_piece(action, items[: len(items) // 2])
        return first + (yield from self._apply_piece(action, items[len(items) // 2 :]))

    def _apply_again(
        self, action: Action, items: list[Item], error: Exception, layout: Layout, searches: int
    ) -> Steps[list[bool]]:
        """Deals with an error. Only those after which the call has changed nothing lead to another try."""
        if "too many items" in str(error) and len(items) > 1:
            return (yield from self._apply_halves(action, items))
        if self._shape or not (is_missing(error) or "WRONGTYPE" in str(error)):
            raise error
        if not searches:
            raise SetNotFound(f"{shown(self._name)} keeps changing: {error}")
        # A rebuild may have changed the shards or the kind.
        if self._layout is layout:
            yield from self._find()
        return (yield from self._apply_piece(action, items, searches - 1))

    def _call(self, action: Action, layout: Layout, key: bytes, ending: tuple[bytes, ...]) -> Call:
        family = layout.family
        if action == "check":
            return call(key, pack(family + b".BULKEXISTS", key, b"MUSTEXIST", *ending))
        if action == "remove":
            return call(key, pack(b"CF.BULKDEL", key, *ending))
        options = self._shape.insert_options() if self._shape else [b"NOCREATE"]
        if action == "add without renewing" and family == b"BF":
            options.append(b"NORENEW")
        commands = [pack(family + b".BULKADD", key, *options, *ending)]
        if layout.kind == "deletable":
            # Such a set takes every copy, so its answers do not tell which items are new.
            commands.insert(0, pack(b"CF.BULKEXISTS", key, *ending))
        if self._expiry:
            commands.append(pack(b"EXPIRE", key, self._expiry))
        return call(key, *commands)
