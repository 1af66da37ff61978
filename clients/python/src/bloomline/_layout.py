"""A set's keys and kind: finding them, creating them, and describing them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypedDict

from ._errors import BloomlineError, SetExists, SetNotFound
from ._steps import Pause, Steps, call, deliver, is_a, pack

FAMILIES = {b"bloomline": b"BF", b"MBbloom--": b"BF", b"bloomlnCF": b"CF", b"MBbloomCF": b"CF"}
# These are the program's limits. A set of more shards is found only if their number is given.
MOST_FOUND_SHARDS = 1024
MOST_SEARCHED_SHARDS = 64
MOST_SHARDS = 16384


def seconds(time: int | timedelta) -> bytes:
    return b"%d" % math.ceil(time.total_seconds() if isinstance(time, timedelta) else time)


@dataclass(frozen=True)
class Shape:
    """What a new set is created from."""

    capacity: int
    error: float | None
    window: int | timedelta | None
    deletable: bool
    distinct: bool

    def __post_init__(self) -> None:
        if self.window is not None and (self.deletable or self.distinct):
            raise ValueError("a window cannot be deletable or distinct")

    @property
    def kind(self) -> str:
        if self.distinct or self.deletable:
            return "distinct" if self.distinct else "deletable"
        return "plain" if self.window is None else "window"

    def options(self) -> list[bytes]:
        """The words that follow the capacity and the error rate."""
        return [b"DISTINCT"] * self.distinct + (
            [] if self.window is None else [b"WINDOW", seconds(self.window)]
        )

    def insert_options(self) -> list[bytes]:
        error = [] if self.error is None else [b"ERROR", b"%r" % float(self.error)]
        return [b"CAPACITY", b"%d" % self.capacity, *error, *self.options()]

    def reserve(self, key: bytes, shards: int) -> bytes:
        # Shards fill unevenly, so each gets the same margin as the program gives it.
        even = self.capacity / shards
        capacity = b"%d" % (self.capacity if shards == 1 else max(1, round(even + 4 * math.sqrt(even))))
        if self.deletable or self.distinct:
            return pack(b"CF.RESERVE", key, capacity, *self.insert_options()[2:])
        return pack(
            b"BF.RESERVE",
            key,
            b"%r" % float(0.01 if self.error is None else self.error),
            capacity,
            *self.options(),
        )


@dataclass(frozen=True)
class Layout:
    keys: tuple[bytes, ...]
    kind: str

    @property
    def family(self) -> bytes:
        return b"CF" if self.kind in ("deletable", "distinct") else b"BF"


class Info(TypedDict):
    """The fields of `bloomline list --json`."""

    kind: str
    shards: int
    window: int | None
    items: int
    capacity: int
    bytes: int
    layers: int
    error: float
    current_error: float


def key_of(name: bytes, shards: int, index: int) -> bytes:
    return name if shards == 1 else b"%b:%d-of-%d" % (name, index, shards)


def keys_of(name: bytes, shards: int) -> tuple[bytes, ...]:
    return tuple(key_of(name, shards, index) for index in range(shards))


def shown(key: bytes) -> str:
    return repr(key.decode(errors="backslashreplace"))


def is_missing(reply: object) -> bool:
    return isinstance(reply, Exception) and str(reply).lower().removeprefix("err ") == "not found"


def each(
    client: Any, command: bytes, keys: Iterable[bytes], *words: bytes, is_write: bool = False
) -> Steps[list[Any]]:
    """Runs a command on each key, and raises the first error."""
    calls = [call(key, pack(command, key, *words)) for key in keys]
    replies = yield from deliver(client, calls, is_write=is_write)
    for asked, reply in zip(calls, replies, strict=True):
        if isinstance(reply, Exception):
            raise SetNotFound(f"the key {shown(asked.key)} is missing") if is_missing(reply) else reply
    return replies


def _probe(client: Any, name: bytes, probes: list[tuple[int, int]]) -> Steps[set[int]]:
    exist = yield from each(client, b"EXISTS", [key_of(name, *probe) for probe in probes])
    return {shards for (shards, _), exists in zip(probes, exist, strict=True) if exists}


def _numbers_of_shards(client: Any, name: bytes, expected: int | None) -> Steps[set[int]]:
    """The numbers of shards for which the name has some key. An ACL may allow only the set's own keys."""
    if expected and (
        found := (yield from _probe(client, name, [(expected, index) for index in range(expected)]))
    ):
        return found
    first_two = [
        (shards, index) for shards in range(1, MOST_FOUND_SHARDS + 1) for index in range(min(shards, 2))
    ]
    # These are for a set whose first shards are lost.
    others = [
        (shards, index)
        for shards in range(3, MOST_FOUND_SHARDS + 1)
        for index in range(shards - 1, 1, -1 if shards <= MOST_SEARCHED_SHARDS else -(shards // 2))
    ]
    try:
        return (yield from _probe(client, name, first_two)) or (yield from _probe(client, name, others))
    except Exception as error:
        if not is_a(error, "NoPermissionError"):
            raise
    return set() if expected else (yield from _probe(client, name, [(1, 0)]))


def find(client: Any, name: bytes, expected: int | None) -> Steps[Layout | None]:
    """The set of this name, or `None` if it has no key at all."""
    whole, lost = [], None
    for shards in sorted((yield from _numbers_of_shards(client, name, expected))):
        keys = keys_of(name, shards)
        types = yield from each(client, b"TYPE", keys)
        if b"none" in types:
            lost = keys[types.index(b"none")]
        elif len({FAMILIES.get(kind) for kind in types}) > 1 or types[0] not in FAMILIES:
            raise BloomlineError(f"the keys of {shown(name)} are not filters of one kind, but {set(types)}")
        else:
            whole.append(Layout(keys, "plain" if FAMILIES[types[0]] == b"BF" else "deletable"))
    if len(whole) > 1:
        raise BloomlineError(f"there are several sets named {shown(name)}; choose one with shards=")
    if whole:
        return Layout(whole[0].keys, (yield from describe(client, whole[0]))["kind"])
    if lost:
        raise SetNotFound(f"the shard {shown(lost)} is missing")
    return None


def describe(client: Any, layout: Layout) -> Steps[Info]:
    replies = yield from each(client, layout.family + b".INFO", layout.keys, b"ALL")
    shards = [it if isinstance(it, dict) else dict(zip(it[::2], it[1::2], strict=True)) for it in replies]
    window, kind = shards[0].get(b"Window"), "deletable" if layout.family == b"CF" else "plain"
    return Info(
        kind="window" if window else "distinct" if all(it.get(b"Distinct") for it in shards) else kind,
        shards=len(shards),
        window=window,
        items=sum(it[b"Number of items inserted"] for it in shards),
        capacity=sum(it[b"Capacity"] for it in shards),
        bytes=sum(it[b"Size"] for it in shards),
        layers=max(it[b"Number of filters"] for it in shards),
        error=float(shards[0][b"Error rate"]),
        current_error=sum(float(it[b"Current error rate"]) for it in shards) / len(shards),
    )


def create(client: Any, name: bytes, shape: Shape, shards: int | None, exist_ok: bool) -> Steps[Layout]:
    if shards is not None and not 1 <= shards <= MOST_SHARDS:
        raise ValueError(f"shards must be from 1 to {MOST_SHARDS}")
    # Another worker may be halfway through creating the set. Shards that stay missing have been lost.
    for tries_left in reversed(range(10)):
        try:
            old = yield from find(client, name, shards)
            if old is None and (new := (yield from _reserve(client, name, shape, shards or 1))):
                return new
            if old:
                return (yield from _accept(client, name, old, shape, exist_ok))
        except SetNotFound:
            if not tries_left:
                raise
        yield Pause(0.1)
    raise SetExists(f"another client is creating {shown(name)}")


def _reserve(client: Any, name: bytes, shape: Shape, shards: int) -> Steps[Layout | None]:
    """`None` means that another client was quicker. The first shard decides between them."""
    keys = keys_of(name, shards)
    calls = [call(key, shape.reserve(key, shards)) for key in keys]
    replies = yield from deliver(client, calls[:1], is_write=True)
    if "item exists" in str(replies[0]):
        return None
    if shards > 1 and not isinstance(replies[0], Exception):
        replies += yield from deliver(client, calls[1:], is_write=True)
    if error := next((reply for reply in replies if isinstance(reply, Exception)), None):
        made = [key for key, reply in zip(keys, replies, strict=False) if not isinstance(reply, Exception)]
        yield from each(client, b"UNLINK", made, is_write=True)
        raise error
    return Layout(keys, shape.kind)


def _accept(client: Any, name: bytes, old: Layout, shape: Shape, exist_ok: bool) -> Steps[Layout]:
    """A rebuild may have changed the capacity and the shards, or tightened the rate, so those need not match."""
    if not exist_ok:
        raise SetExists(f"{shown(name)} exists already; give exist_ok=True to use it")
    info = yield from describe(client, old)
    for what, has, fits in [
        ("kind", old.kind, old.kind == shape.kind or (old.kind, shape.kind) == ("distinct", "deletable")),
        ("window", info["window"], shape.window is None or int(seconds(shape.window)) == info["window"]),
        ("error rate", info["error"], shape.error is None or info["error"] <= shape.error),
    ]:
        if not fits:
            raise SetExists(f"{shown(name)} exists with another {what}: {has}")
    return old
