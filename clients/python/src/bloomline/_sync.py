"""Sets with blocking calls."""

import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from ._core import Core
from ._items import Item
from ._layout import Info, Shape
from ._steps import Pause, Send, Steps, T, is_cluster, pool_arguments


class Set(Core):
    """A filter, or several shards, on the server or cluster of a redis-py or valkey-py client."""

    @classmethod
    def create(
        cls,
        client: Any,
        name: str | bytes,
        *,
        capacity: int,
        error: float | None = None,
        shards: int | None = None,
        window: int | timedelta | None = None,
        deletable: bool = False,
        distinct: bool = False,
        exist_ok: bool = False,
    ) -> "Set":
        """Creates a set. With `exist_ok`, one that is there already is used if it is of this kind."""
        shape = Shape(capacity, error, window, deletable, distinct)
        return _run(client, cls(client, name, shards=shards)._create(shape, exist_ok))

    def contains(self, item: Item) -> bool:
        """Whether the item is probably in the set. `False` is certain."""
        return (_run(self._client, self._apply_piece("check", [item])))[0]

    def contains_many(self, items: Iterable[Item]) -> list[bool]:
        return _run(self._client, self._apply("check", items))

    def add(self, item: Item, *, renew: bool = True) -> bool:
        """Whether the item was new. Without `renew`, an item that a window has keeps its time."""
        return (self.add_many([item], renew=renew))[0]

    def add_many(self, items: Iterable[Item], *, renew: bool = True) -> list[bool]:
        return _run(self._client, self._apply("add" if renew else "add without renewing", items))

    def remove(self, item: Item) -> bool:
        """Whether the item was there. Unless the set is distinct, it must have been added."""
        return (self.remove_many([item]))[0]

    def remove_many(self, items: Iterable[Item]) -> list[bool]:
        return _run(self._client, self._apply("remove", items))

    def clear(self) -> None:
        _run(self._client, self._clear())

    def info(self) -> Info:
        return _run(self._client, self._info())

    def __contains__(self, item: Item) -> bool:
        return self.contains(item)


def _run(client: Any, steps: Steps[T]) -> T:
    while True:
        try:
            step = next(steps)
        except StopIteration as end:
            result: T = end.value
            return result
        if not isinstance(step, Pause):
            _exchange(client, step)
            continue
        time.sleep(step.seconds)
        if is_cluster(client):
            # If no node answers, the next try fails with the cause.
            with suppress(Exception):
                client.nodes_manager.initialize()


def _exchange(client: Any, sends: list[Send]) -> None:
    """Writes to all servers before it reads from any, so that they work at the same time."""
    held: list[tuple[Send, Any, Any]] = []
    try:
        for send in sends:
            try:
                pool = (client if send.node is None else _client_of(client, send.node)).connection_pool
                held.append((send, pool, pool.get_connection(*pool_arguments(pool))))
                send.was_sent = True
                held[-1][2].send_packed_command([b"".join(send.payloads)])
            except Exception as error:
                send.error = error
        for send, _, connection in held:
            while send.error is None and len(send.replies) < send.expected:
                try:
                    send.replies.append(connection.read_response(disable_decoding=True))
                except Exception as error:
                    send.take(error)
    finally:
        for send, pool, connection in held:
            # Its next user would get our replies.
            if len(send.replies) < send.expected:
                connection.disconnect()
            pool.release(connection)


def _client_of(cluster: Any, node: Any) -> Any:
    return (getattr(cluster, "get_redis_connection", None) or cluster.get_valkey_connection)(node)
