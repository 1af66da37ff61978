"""Getting commands to the right servers, with no input or output of its own.

All logic is written as generators. They yield `Send` and `Pause`, which `_sync` and `asyncio` carry out.
Those use the client's connections directly, because the client's own methods would send a write again.
"""

import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from ._errors import UncertainWrite

# How long a cluster or a Sentinel may take to get over a failover, in seconds.
PATIENCE = 10.0
# Errors after which a command has not run, and may run later or elsewhere. They go by name, so that valkey-py's match.
PUT_OFF = {
    "AskError",
    "BusyLoadingError",
    "ClusterDownError",
    "MasterDownError",
    "MovedError",
    "ReadOnlyError",
    "TryAgainError",
}


class Call(NamedTuple):
    """Commands on one key, which run all together or not at all."""

    key: bytes
    payload: bytes
    replies: int


@dataclass(slots=True)
class Send:
    """Calls for one server. The driver fills in the rest."""

    node: Any
    payloads: list[bytes]
    expected: int
    replies: list[Any]
    was_sent: bool = False
    error: Exception | None = None

    def take(self, error: Exception) -> None:
        """Notes an error in reading. Unless it is the server's reply, no more replies will come."""
        if is_a(error, "ResponseError") or is_a(error, "BusyLoadingError"):
            self.replies.append(error)
        self.error = None if is_a(error, "ResponseError") else error


class Pause(NamedTuple):
    """Wait, and then learn the cluster's layout anew."""

    seconds: float


T = TypeVar("T")
Steps = Generator[list[Send] | Pause, None, T]


def pack(*words: bytes) -> bytes:
    parts = [b"*%d" % len(words)]
    for word in words:
        parts += b"$%d" % len(word), word
    parts.append(b"")
    return b"\r\n".join(parts)


def call(key: bytes, *commands: bytes) -> Call:
    if len(commands) == 1:
        return Call(key, commands[0], 1)
    return Call(key, b"".join([pack(b"MULTI"), *commands, pack(b"EXEC")]), len(commands) + 2)


def is_a(error: object, name: str) -> bool:
    return any(kind.__name__ == name for kind in type(error).__mro__)


def is_cluster(client: Any) -> bool:
    return hasattr(client, "get_node_from_key")


def pool_arguments(pool: Any) -> tuple[str, ...]:
    """valkey-py and early releases of redis-py ask what a connection is for. Later ones warn of that."""
    return () if hasattr(pool.get_connection, "__wrapped__") else ("BF.INFO",)


def _outcome(replies: list[Any]) -> Any:
    """A transaction's first error, or else the last reply."""
    return next((reply for reply in replies if isinstance(reply, Exception)), replies[-1])


def deliver(client: Any, calls: list[Call], *, is_write: bool) -> Steps[list[Any]]:
    """Returns the reply to each call, which may be an error. A write that may have run is never sent again."""
    results: list[Any] = [None] * len(calls)
    waiting, tries, deadline = list(range(len(calls))), 0, time.monotonic() + PATIENCE
    while True:
        sends, places = _address(client, calls, waiting, results)
        yield sends
        if len(calls) == 1 and sends and sends[0].expected == 1 and _is_plain(sends[0].replies):
            return sends[0].replies
        for send, own in zip(sends, places, strict=True):
            for index, start, end in own:
                if end <= len(send.replies):
                    results[index] = (
                        send.replies[start] if end == start + 1 else _outcome(send.replies[start:end])
                    )
                elif is_write and send.was_sent and not _was_refused(send):
                    raise UncertainWrite(f"the write may or may not have run: {send.error}") from send.error
                else:
                    results[index] = send.error
        waiting = [
            index for index in waiting if isinstance(results[index], Exception) and _may_pass(results[index])
        ]
        if not waiting:
            return results
        can_fail_over = is_cluster(client) or hasattr(client.connection_pool, "sentinel_manager")
        if time.monotonic() > deadline or tries and not can_fail_over:
            raise results[waiting[0]]
        if tries or not all(
            is_a(results[index], "AskError") and not is_a(results[index], "MovedError") for index in waiting
        ):
            yield Pause(min(0.02 * tries, 0.2))
        tries += 1


def _is_plain(replies: list[Any]) -> bool:
    """Whether there is just one string, as for most calls. Those then skip the work on errors."""
    return len(replies) == 1 and type(replies[0]) is bytes


def _was_refused(send: Send) -> bool:
    """Whether the client hung up on a server that is no longer the primary, and so ran none of the other writes."""
    return "previous master is now a slave" in str(send.error)


def _may_pass(error: Exception) -> bool:
    if type(error).__name__ in PUT_OFF or is_a(error, "SlotNotCoveredError"):
        return True
    return (is_a(error, "ConnectionError") or is_a(error, "TimeoutError")) and not is_a(
        error, "AuthenticationError"
    )


def _address(
    client: Any, calls: list[Call], waiting: list[int], results: list[Any]
) -> tuple[list[Send], list[list[tuple[int, int, int]]]]:
    """Sorts calls by server. Also returns, for each server, its calls' indexes and where their replies will be."""
    if len(calls) == 1 and not is_cluster(client):
        return [Send(None, [calls[0].payload], calls[0].replies, [])], [[(0, 0, calls[0].replies)]]
    by_node: dict[str | None, tuple[Send, list[tuple[int, int, int]]]] = {}
    has_nodes = is_cluster(client)
    for index in waiting:
        (key, payload, replies), node, skipped = calls[index], None, 0
        if type(results[index]).__name__ == "AskError":
            node = client.get_node(host=results[index].host, port=results[index].port)
        if node is not None:
            payload, skipped = pack(b"ASKING") + payload, 1
        elif has_nodes:
            try:
                node = client.get_node_from_key(key)
            except Exception as error:
                results[index] = error
                continue
        name = None if node is None else node.name
        if name not in by_node:
            by_node[name] = Send(node, [], 0, []), []
        send, places = by_node[name]
        send.payloads.append(payload)
        places.append((index, send.expected + skipped, send.expected + skipped + replies))
        send.expected += skipped + replies
    return [send for send, _ in by_node.values()], [places for _, places in by_node.values()]
