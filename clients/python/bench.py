"""The package beside redis-py's own methods, by the wall clock. `make bench` runs it.

Usage: bench.py PORT PEER_PORT
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import redis

from bloomline import Set

ROUNDS = 9


def seconds(work: Callable[[Any], object], calls: list[list[str]]) -> float:
    start = time.perf_counter()
    for items in calls:
        work(items)
    return time.perf_counter() - start


def compare(ours: Any, peer: Any, batch: int, shards: int) -> None:
    ours.flushall()
    peer.flushall()
    seen, bloom = Set.create(ours, "f", capacity=2_000_000, error=0.001, shards=shards), peer.bf()
    bloom.reserve("f", 0.001, 2_000_000)
    pairs = {
        "add": (seen.add_many, lambda items: bloom.madd("f", *items)),
        "ask": (seen.contains_many, lambda items: bloom.mexists("f", *items)),
    }
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in pairs}
    total = min(1000 * batch, 50_000)
    for turn in range(ROUNDS):
        urls = [f"https://example.com/stories/{turn}/{number * 7919}?page=2" for number in range(total)]
        calls = [urls[first : first + batch] for first in range(0, total, batch)]
        for name, (with_us, with_peer) in pairs.items():
            times[name].append((seconds(with_us, calls), seconds(with_peer, calls)))
    for name, rounds in times.items():
        us, them = (statistics.median(side) / total * 1e9 for side in zip(*rounds, strict=True))
        print(f"| {name} | {batch} | {shards} | {us:.0f} | {them:.0f} | {them / us:.2f} |")


if __name__ == "__main__":
    print("| Call | Items | Shards | ns an item | redis-py's | Ratio |\n|---|---:|---:|---:|---:|---:|")
    clients = [redis.Redis("127.0.0.1", int(port)) for port in sys.argv[1:3]]
    for batch, shards in [(1, 1), (100, 1), (10_000, 1), (10_000, 32)]:
        compare(clients[0], clients[1], batch, shards)
