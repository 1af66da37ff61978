"""Sets on a server, a cluster and behind a Sentinel, through each kind of client."""

import asyncio
import inspect
import os
import re
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest
import redis
import redis.asyncio
import valkey
import valkey.asyncio
from conftest import wait_until

import bloomline.asyncio
from bloomline import BloomlineError, Set, SetExists, SetNotFound, UncertainWrite

ODD = ["", "a\nb", "c\r", b"\xff\xfe", "\ufeffx", " wörd ", 0, -12, b"\0"]
KINDS = [{}, {"window": 999}, {"deletable": True}, {"distinct": True}]
PROGRAM = Path(os.environ["MODULE"]).parent.parent / "bloomline"


def urls(count, prefix=""):
    return [f"https://example.com/{prefix}{number}" for number in range(count)]


def program(server, *words, text=""):
    line = [PROGRAM, "--url", f"redis://127.0.0.1:{server.port}", *words]
    return subprocess.run(line, input=text, text=True, capture_output=True, check=True).stdout


async def done(result):
    return await result if inspect.isawaitable(result) else result


async def exercise(kind_of_set, client, name):
    for number, kind in enumerate(KINDS):
        await done(
            kind_of_set.create(client, f"{name}{number}", capacity=999, error=1e-9, shards=1 + number, **kind)
        )
        found = kind_of_set(client, f"{name}{number}")
        assert await done(found.add_many(iter([*ODD, "0"]))) == [True] * len(ODD) + [False]
        assert await done(found.add_many(urls(500))) == [True] * 500
        assert await done(found.contains_many([*ODD, "a", *urls(501)])) == [True] * len(ODD) + [False] + [
            True
        ] * 500 + [False]
        assert [
            await done(found.add("x")),
            await done(found.contains(b"x")),
            await done(found.add_many([])),
        ] == [True, True, []]
        info = await done(found.info())
        assert (info["kind"], info["shards"], info["error"]) == (next(iter(kind), "plain"), 1 + number, 1e-9)
        if number >= 2:
            assert await done(found.remove_many(["a\nb", "stranger"])) == [True, False]
            assert not await done(found.contains("a\nb"))
        await done(found.clear())
        assert not any(await done(found.contains_many(ODD)))


@pytest.mark.filterwarnings("error::DeprecationWarning")
@pytest.mark.parametrize("on_cluster", [False, True])
def test_every_client_in_both_protocols(request, on_cluster):
    node = request.getfixturevalue("cluster")[0] if on_cluster else request.getfixturevalue("server")
    libraries = [(redis, "Redis"), (valkey, "Valkey"), (redis.asyncio, "Redis"), (valkey.asyncio, "Valkey")]
    for library, name in libraries:
        for protocol, decodes in [(2, False), (2, True), (3, False), (3, True)]:
            client_type = getattr(library, name + "Cluster" * on_cluster)
            client = client_type(
                host="127.0.0.1", port=node.port, protocol=protocol, decode_responses=decodes
            )
            kind_of_set = bloomline.asyncio.Set if "asyncio" in library.__name__ else Set

            async def use(
                client=client, kind_of_set=kind_of_set, key=f"{library.__name__}{protocol}{decodes}"
            ):
                await exercise(kind_of_set, client, key)
                await done(getattr(client, "aclose", client.close)())

            asyncio.run(use())


def test_items_are_the_programs_and_redis_pys(server):
    program(server, "add", "f", "--shards", "7", "--capacity", "5000", "--error", "1e-9", text="wörd\n12\n")
    shared = Set(server.client, "f")
    assert ("wörd" in shared, 12 in shared, 13 in shared) == (True, True, False)
    Set.create(server.client, "g", capacity=5000, shards=7).add_many(urls(99))
    assert program(server, "check", "g", "--absent", "--capacity", "5000", text="\n".join(urls(99))) == ""
    Set.create(server.client, "one", capacity=99, error=1e-9).add_many(ODD)
    assert server.client.bf().mexists("one", *ODD) == [1] * len(ODD)


def test_bad_input_is_refused(server):
    plain = Set.create(server.client, "f", capacity=99)
    for items in ["abc", b"abc", [None], [True], [1.5]]:
        with pytest.raises(TypeError):
            plain.add_many(items)
    with pytest.raises(BloomlineError, match="nothing can be removed"):
        plain.remove("a")
    for options in [{}, {"exist_ok": True, "window": 5}, {"exist_ok": True, "error": 1e-6}]:
        with pytest.raises(SetExists):
            Set.create(server.client, "f", capacity=99, **options)
    with pytest.raises(redis.ResponseError, match="at most 1e-9"):
        Set.create(server.client, "g", capacity=99, shards=3, distinct=True, error=0.1)
    assert server.client.keys() == ["f"]


def test_long_input_goes_in_pieces(server):
    large = Set.create(server.client, "f", capacity=100_000, error=1e-9)
    server.run("CONFIG", "SET", "proto-max-bulk-len", "5mb")
    items = urls(50_000) + [letter * 3_000_000 for letter in "abc"]
    assert all(large.add_many(item for item in items)) and all(large.contains_many(items))


def test_a_lost_shard_is_an_error_and_other_shards_are_found(server):
    program(server, "add", "f", "--shards", "3", "--error", "1e-9", text="\n".join(urls(99)))
    shared = Set(server.client, "f")
    assert all(shared.contains_many(urls(99)))
    program(
        server, "add", "f", "--shards", "5", "--replace", "--force", "--distinct", text="\n".join(urls(99))
    )
    assert shared.add_many(urls(100)) == [False] * 99 + [True]
    server.client.delete("f:0-of-5", "f:1-of-5")
    for work in [
        shared.contains_many,
        shared.add_many,
        shared.remove_many,
        Set(server.client, "typo").add_many,
    ]:
        with pytest.raises(SetNotFound):
            work(urls(99))
    with pytest.raises(SetNotFound):
        Set.create(server.client, "f", capacity=99, distinct=True, exist_ok=True)
    assert server.client.dbsize() == 3


def test_a_small_set_takes_one_round_trip_and_gets_its_expiry(server):
    shown = Set.small(server.client, "shown:ann", capacity=200, window=1, expire=99)
    server.client.config_resetstat()
    assert (shown.contains_many(["a"]), shown.add_many(["a", "b"]), "a" in shown) == (
        [False],
        [True, True],
        True,
    )
    assert server.client.info("stats")["total_reads_processed"] == 4
    assert 90 < server.client.ttl("shown:ann") <= 99
    wait_until(lambda: shown.add("a", renew=False))


def test_a_write_whose_reply_is_lost_is_not_sent_again_and_a_read_is(server):
    Set.create(server.client, "f", capacity=99, deletable=True)
    listener, cuts = socket.create_server(("127.0.0.1", 0)), [b"BULKADD", b"MUSTEXIST"]

    def serve():
        for _ in range(3):
            client, _ = listener.accept()
            with client, socket.create_connection(("127.0.0.1", server.port)) as target:
                while request := client.recv(1 << 16):
                    target.sendall(request)
                    time.sleep(0.02)
                    reply = target.recv(1 << 20)
                    if cuts and cuts[0] in request:
                        cuts.pop(0)
                        break
                    client.sendall(reply)

    threading.Thread(target=serve, daemon=True).start()
    counting = Set(redis.Redis(*listener.getsockname()), "f", shards=1)
    with pytest.raises(UncertainWrite):
        counting.add("a")
    assert "a" in counting and not cuts
    assert server.run("CF.COUNT", "f", "a") == 1


@pytest.mark.parametrize("library", [redis, redis.asyncio])
def test_a_cluster_through_a_migration_and_a_failover(cluster, library):
    async def use():
        client = library.RedisCluster(host="127.0.0.1", port=cluster[1].port)
        kind_of_set = Set if library is redis else bloomline.asyncio.Set
        shared = await done(
            kind_of_set.create(client, "spam", capacity=9999, shards=12, deletable=True, error=1e-9)
        )
        source, target, key = cluster[2], cluster[1], cluster[2].client.keys()[0]
        slot, target_id = source.run("CLUSTER", "KEYSLOT", key), target.run("CLUSTER", "MYID")
        target.run("CLUSTER", "SETSLOT", slot, "IMPORTING", source.run("CLUSTER", "MYID"))
        source.run("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        source.run("MIGRATE", "127.0.0.1", target.port, key, 0, 5000)
        assert all(await done(shared.add_many(urls(999, "a"))))
        for node in [target, source]:
            node.run("CLUSTER", "SETSLOT", slot, "NODE", target_id)
        assert all(await done(shared.add_many(urls(999, "b"))))
        wait_until(
            lambda: (
                cluster[3].client.info()["slave_repl_offset"]
                == cluster[0].client.info()["master_repl_offset"]
            )
        )
        cluster[0].kill()
        await asyncio.sleep(0.1)
        assert all(await done(shared.add_many(urls(999, "c"))))
        assert all(await done(shared.contains_many(urls(999, "a") + urls(999, "b") + urls(999, "c"))))
        assert (await done(shared.info()))["items"] == 3 * 999
        await done(getattr(client, "aclose", client.close)())

    asyncio.run(use())


def test_a_sentinel_through_a_failover(start):
    primary = start()
    replica = start(f"replicaof 127.0.0.1 {primary.port}")
    wait_until(lambda: replica.client.info()["master_link_status"] == "up")
    sentinel = start(
        f"sentinel monitor main 127.0.0.1 {primary.port} 1\nsentinel down-after-milliseconds main 1000",
        "--sentinel",
    )
    shared = Set.create(
        redis.Sentinel([("127.0.0.1", sentinel.port)]).master_for("main"), "f", capacity=99, error=1e-9
    )
    shared.add("a")
    wait_until(lambda: replica.run("BF.EXISTS", "f", "a"))
    wait_until(
        lambda: [it for it in sentinel.client.sentinel_slaves("main") if it["master-link-status"] == "ok"]
    )
    primary.kill()
    assert shared.add_many(["a", "b"]) == [False, True]


@pytest.mark.parametrize(
    "page",
    [
        "README",
        "docs/python",
        *(f"docs/guides/{it}" for it in ["block-list", "cache-guard", "crawler", "feed"]),
    ],
)
def test_the_manuals_code_runs(server, page):
    if page.endswith(("block-list", "cache-guard")):
        program(server, "add", "blocked", "--distinct", "--shards", "3", text="+12020000042")
        program(server, "add", "ids", text="42")
    blocks = re.findall(
        "```python\n(.*?)```", (Path(__file__).parents[3] / f"{page}.md").read_text(), re.DOTALL
    )
    assert blocks
    # A comment that shows a result becomes a check.
    code = re.sub(r"(?m)^(\S.*?) +# (True|False|None|\[.*\])$", r"assert (\1) == \2", "".join(blocks))
    assert "assert" in code
    exec(code.replace("redis.Redis()", f"redis.Redis('127.0.0.1', {server.port})"), {})
