"""Sets for asyncio."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from ._core import Core
from ._items import Item
from ._layout import Info, Shape
from ._steps import Pause, Send, Steps, T, is_cluster, pool_arguments


class Set(Core):
    """A filter, or several shards, on the server or cluster of a redis-py or valkey-py client."""

    @classmethod
    async def create(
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
        return await _run(client, cls(client, name, shards=shards)._create(shape, exist_ok))

    async def contains(self, item: Item) -> bool:
        """Whether the item is probably in the set. `False` is certain."""
        return (await _run(self._client, self._apply_piece("check", [item])))[0]

    async def contains_many(self, items: Iterable[Item]) -> list[bool]:
        return await _run(self._client, self._apply("check", items))

    async def add(self, item: Item, *, renew: bool = True) -> bool:
        """Whether the item was new. Without `renew`, an item that a window has keeps its time."""
        return (await self.add_many([item], renew=renew))[0]

    async def add_many(self, items: Iterable[Item], *, renew: bool = True) -> list[bool]:
        return await _run(self._client, self._apply("add" if renew else "add without renewing", items))

    async def remove(self, item: Item) -> bool:
        """Whether the item was there. Unless the set is distinct, it must have been added."""
        return (await self.remove_many([item]))[0]

    async def remove_many(self, items: Iterable[Item]) -> list[bool]:
        return await _run(self._client, self._apply("remove", items))

    async def clear(self) -> None:
        await _run(self._client, self._clear())

    async def info(self) -> Info:
        return await _run(self._client, self._info())

    def __contains__(self, item: Item) -> bool:
        raise TypeError("`in` cannot wait; use `await set.contains(item)`")


async def _run(client: Any, steps: Steps[T]) -> T:
    if is_cluster(client):
        await client.initialize()
    while True:
        try:
            step = next(steps)
        except StopIteration as end:
            result: T = end.value
            return result
        if isinstance(step, Pause):
            await asyncio.sleep(step.seconds)
            if is_cluster(client):
                # If no node answers, the next try fails with the cause.
                with suppress(Exception):
                    await client.nodes_manager.initialize()
        elif len(step) == 1:
            await _exchange(client, step[0])
        else:
            await asyncio.gather(*(_exchange(client, send) for send in step))


async def _exchange(client: Any, send: Send) -> None:
    try:
        async with _connection(client, send.node) as connection:
            try:
                send.was_sent = True
                await connection.send_packed_command([b"".join(send.payloads)])
                while send.error is None and len(send.replies) < send.expected:
                    try:
                        send.replies.append(await connection.read_response(disable_decoding=True))
                    except Exception as error:
                        send.take(error)
            finally:
                # Its next user would get our replies.
                if len(send.replies) < send.expected:
                    await connection.disconnect(nowait=True)
    except Exception as error:
        send.error = error


@asynccontextmanager
async def _connection(client: Any, node: Any) -> AsyncIterator[Any]:
    if node is None:
        pool = client.connection_pool
        connection = await pool.get_connection(*pool_arguments(pool))
        try:
            yield connection
        finally:
            await pool.release(connection)
        return
    connection = node.acquire_connection()
    try:
        # Unlike a pool, a node lends a connection that is not open yet, or that the server has closed.
        if connection.is_connected and connection._reader.at_eof():
            await connection.disconnect(nowait=True)
        await connection.connect()
        yield connection
    finally:
        # valkey-py has no method for this.
        getattr(node, "release", node._free.append)(connection)
