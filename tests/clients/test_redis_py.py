"""redis-py's typed APIs for the five families, in its default protocol. PORT names a server on loopback."""

import os

import pytest
import redis


@pytest.fixture
def client():
    client = redis.Redis("127.0.0.1", int(os.environ["PORT"]))
    client.flushall()
    return client


@pytest.fixture
def bf(client):
    return client.bf()


@pytest.fixture
def cf(client):
    return client.cf()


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


def test_cuckoo_items_are_added_counted_and_deleted(cf):
    assert cf.create("f", 1_000_000)
    assert (cf.add("f", "a"), cf.add("f", "a")) == (1, 1)
    assert (cf.addnx("f", "a"), cf.addnx("f", "b")) == (0, 1)
    assert cf.insert("f", ["b", "c"], nocreate=True) == [1, 1]
    assert cf.insertnx("f", ["c", "d"], capacity=100) == [0, 1]
    assert cf.count("f", "a") == 2
    assert [cf.delete("f", "a") for _ in range(3)] == [1, 1, 0]
    assert cf.exists("f", "a") == 0
    assert cf.mexists("f", "b", "z") == [1, 0]


def test_cuckoo_info_has_the_typed_fields(cf):
    cf.create("f", 1000, expansion=3, bucket_size=4, max_iterations=9)
    cf.insert("f", ["a", "b", "c"])
    cf.delete("f", "a")
    info = cf.info("f")
    assert (info.bucketNum, info.bucketSize, info.expansionRate, info.maxIteration) == (256, 4, 4, 9)
    assert (info.filterNum, info.insertedNum, info.deletedNum) == (1, 2, 1)
    assert info.size > 0


def test_a_grown_cuckoo_filter_is_dumped_and_loaded(cf):
    cf.insert("f", range(5000), capacity=1000)
    cursor, data = cf.scandump("f", 0)
    while cursor:
        cf.loadchunk("copy", cursor, data)
        cursor, data = cf.scandump("f", cursor)
    assert all(cf.mexists("copy", *range(5000)))
    assert vars(cf.info("copy")) == vars(cf.info("f"))


def test_cuckoo_errors_arrive_as_errors(cf):
    with pytest.raises(redis.ResponseError, match="Not found"):
        cf.delete("f", "a")
    cf.create("f", 4, expansion=0)
    with pytest.raises(redis.ResponseError, match="Filter is full"):
        for number in range(100):
            cf.add("f", number)


def test_a_count_min_sketch_counts_and_merges(client):
    cms = client.cms()
    assert cms.initbydim("a", 1000, 5) and cms.initbydim("b", 1000, 5) and cms.initbyprob("p", 0.001, 0.01)
    assert cms.incrby("a", ["x", "y"], [5, 1]) == [5, 1]
    assert cms.merge("b", 2, ["a", "a"], ["1", "2"])
    assert cms.query("b", "x", "z") == [15, 0]
    assert (cms.info("p")["width"], cms.info("b")["count"]) == (2000, 18)


def test_a_top_k_list_keeps_the_most_frequent(client):
    topk = client.topk()
    assert topk.reserve("t", 2, 50, 4, 0.9)
    assert topk.add("t", "a", "a", "b") == [None, None, None]
    assert topk.incrby("t", ["c"], [9]) in (["b"], [b"b"])
    assert topk.query("t", "a", "b") == [1, 0]
    assert topk.list("t", withcount=True)[1::2] == [9, 2]
    assert (topk.info("t")["k"], float(topk.info("t")["decay"])) == (2, 0.9)


def test_a_t_digest_gives_quantiles_and_ranks(client):
    digest = client.tdigest()
    assert digest.create("d", 50) and digest.add("d", list(range(10))) and digest.merge("m", 1, "d")
    assert (float(digest.min("m")), float(digest.max("m"))) == (0, 9)
    assert float(digest.trimmed_mean("m", 0, 1)) == 4.5
    assert [float(it) for it in digest.quantile("m", 0.5) + digest.cdf("m", 4.5)] == [5, 0.5]
    assert digest.rank("m", 3) + digest.revrank("m", 3) == [3, 6]
    assert [float(it) for it in digest.byrank("m", 1) + digest.byrevrank("m", 0)] == [1, 9]
    assert digest.reset("m") and digest.info("m")
