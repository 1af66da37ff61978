"""redis-py's typed Bloom API, in its default protocol. PORT names a server on loopback."""

import os

import pytest
import redis


@pytest.fixture
def bf():
    client = redis.Redis("127.0.0.1", int(os.environ["PORT"]))
    client.flushall()
    return client.bf()


def test_items_are_added_and_found(bf):
    assert bf.create("f", 1e-9, 2, expansion=4)
    assert bf.add("f", "a") == 1
    assert bf.madd("f", "a", "b") == [0, 1]
    assert bf.insert("f", ["c"], noCreate=True) == [1]
    assert bf.exists("f", "c") == 1
    assert bf.mexists("f", "a", "z") == [1, 0]
    assert bf.card("f") == 3


def test_info_has_the_typed_fields(bf):
    bf.insert("f", ["a"], capacity=50, error=0.001, noScale=True)
    info = bf.info("f")
    assert (info.capacity, info.filterNum, info.insertedNum, info.expansionRate) == (50, 1, 1, None)


def test_a_grown_filter_is_dumped_and_loaded(bf):
    bf.madd("f", *range(2000))
    cursor, data = bf.scandump("f", 0)
    while cursor:
        bf.loadchunk("copy", cursor, data)
        cursor, data = bf.scandump("f", cursor)
    assert all(bf.mexists("copy", *range(2000)))
    assert bf.info("copy").size == bf.info("f").size


def test_errors_arrive_as_errors(bf):
    bf.create("f", 1e-9, 1, noScale=True)
    bf.add("f", "a")
    with pytest.raises(redis.ResponseError, match="non scaling filter is full"):
        bf.add("f", "b")
