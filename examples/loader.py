#!/usr/bin/env python3
"""Stream a list of any size, one item a line, into a Bloomline filter, or check a list against one.

    loader.py add phones phones.txt --capacity 5000000000
    loader.py check phones calls.txt > known.txt

With --shards N the set is spread over the keys NAME:0-of-N and so on, which a cluster puts on
different machines. An item's shard is its CRC-32 modulo N. Items are compared as bytes, so
all lists need the same encoding. Needs `pip install redis tqdm`.
"""

import argparse
import codecs
import io
import os
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import redis
from tqdm import tqdm

BLOCK = 1 << 19  # characters sent at a time: a call then takes milliseconds

Client = redis.Redis | redis.RedisCluster


def connect(url: str) -> Client:
    client = redis.Redis.from_url(url)
    info: Any = client.info("cluster")
    return redis.RedisCluster.from_url(url) if info.get("cluster_enabled") else client


def blocks(path: str) -> Iterator[list[bytes]]:
    """The lines that are not empty, a block at a time, with a progress bar."""
    with open(sys.stdin.fileno() if path == "-" else path, "rb") as file:
        if file.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            sys.exit("loader.py: the list is UTF-16; save it as UTF-8")
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape", newline="\n")
        size = os.fstat(file.fileno()).st_size or None
        with tqdm(total=size, unit="B", unit_scale=True, disable=None) as bar:
            while block := (text.read(BLOCK) + text.readline()).encode(errors="surrogateescape"):
                if b"\r" in (lines := block.replace(b"\r\n", b"\n").removesuffix(b"\r")):
                    sys.exit("loader.py: a line ends in CR alone; save the list with LF or CRLF line ends")
                yield list(filter(None, lines.split(b"\n")))
                bar.update(file.tell() - bar.n if size else len(block))


def send(client: Client, shards: dict[str, list[bytes]], *command: str) -> Iterator[tuple[list[bytes], Any]]:
    """Run a bulk command on each key's items, and yield those items with its reply."""
    pipeline = client.pipeline(transaction=False)
    for key, items in shards.items():
        # The server skips this mark, so an item that starts like one is safe.
        pipeline.execute_command(command[0], key, *command[1:], "LINES", codecs.BOM_UTF8 + b"\n".join(items))
    for (key, items), reply in zip(shards.items(), pipeline.execute(raise_on_error=False)):
        if not isinstance(reply, Exception):
            yield items, reply
        elif "too many items" in str(reply):  # a filter of many layers takes fewer a call
            yield from send(client, {key: items[: len(items) // 2]}, *command)
            yield from send(client, {key: items[len(items) // 2 :]}, *command)
        else:
            # What follows a semicolon counts the items of this call only.
            sys.exit(f"loader.py: stopped partway at {key}: {str(reply).split('; the first')[0]}")


def spread(keys: list[str], items: list[bytes]) -> dict[str, list[bytes]]:
    if len(keys) == 1:
        return {keys[0]: items}
    shards: list[list[bytes]] = [[] for _ in keys]
    for item in items:
        shards[zlib.crc32(item) % len(keys)].append(item)
    return dict(zip(keys, shards))


def add(client: Client, keys: list[str], options: argparse.Namespace) -> str:
    # Shards fill unevenly, by a few times the square root of their share.
    share = options.capacity / len(keys)
    capacity = round(share + 4 * share**0.5) if len(keys) > 1 else options.capacity
    total = new = 0
    for items in blocks(options.file):
        if total == 0:
            for key in keys:
                if not client.exists(key):
                    client.bf().reserve(key, options.error, capacity)
                    tqdm.write(f"created {key} for {capacity} items", file=sys.stderr)
        replies = send(client, spread(keys, items), "BF.BULKADD", "NOCREATE", "COUNT")
        new += sum(count for _, count in replies)
        total += len(items)
    return f"{total} items, {new} of them new"


def check(client: Client, keys: list[str], options: argparse.Namespace) -> str:
    for key in keys:
        if not client.exists(key):
            sys.exit(
                f"loader.py: there is no filter at {key}; are the name and --shards as when it was loaded?"
            )
    total = printed = 0
    for items in blocks(options.file):
        present: set[bytes] = set()
        for shard, bitmap in send(client, spread(keys, items), "BF.BULKEXISTS"):
            bits = f"{int.from_bytes(bitmap, 'big'):0{8 * len(bitmap)}b}"
            present.update(item for item, bit in zip(shard, bits) if bit == "1")
        chosen = [item + b"\n" for item in items if (item in present) != options.absent]
        sys.stdout.buffer.write(b"".join(chosen))
        total, printed = total + len(items), printed + len(chosen)
    return f"{total} items, {printed} of them {'absent' if options.absent else 'probably present'}"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=["add", "check"])
    parser.add_argument("name", help="the filter's key")
    parser.add_argument("file", nargs="?", default="-", help="default: standard input")
    parser.add_argument("--url", default="redis://127.0.0.1:6379", help="a server, or any node of a cluster")
    parser.add_argument("--shards", type=int, default=1)
    parser.add_argument("--capacity", type=int, default=1_000_000, help="items that a new filter expects")
    parser.add_argument("--error", type=float, default=0.01, help="false-positive rate of a new filter")
    parser.add_argument("--absent", action="store_true", help="check prints the absent items instead")
    options = parser.parse_intermixed_args()
    if options.shards < 1 or options.capacity < 1:
        parser.error("--shards and --capacity must be at least 1")
    shards = [f"{options.name}:{index}-of-{options.shards}" for index in range(options.shards)]
    try:
        action = add if options.action == "add" else check
        summary = action(connect(options.url), shards if len(shards) > 1 else [options.name], options)
    except BrokenPipeError:  # as after `| head`
        os._exit(0)
    except (redis.RedisError, OSError, ValueError) as error:
        sys.exit(f"loader.py: {error}")
    print(summary, file=sys.stderr)


if __name__ == "__main__":
    main()
