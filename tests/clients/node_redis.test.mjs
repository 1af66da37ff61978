// node-redis's typed APIs for the five families, in its default protocol. PORT names a server on loopback.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { createClient, RESP_TYPES } from "redis";

const client = await createClient({ url: `redis://127.0.0.1:${process.env.PORT}` }).connect();
after(() => client.destroy());

test("items are added and found", async () => {
  assert.equal(await client.bf.reserve("f", 1e-9, 2, { EXPANSION: 4 }), "OK");
  assert.equal(await client.bf.add("f", "a"), true);
  assert.deepEqual(await client.bf.mAdd("f", ["a", "b"]), [false, true]);
  assert.deepEqual(await client.bf.insert("f", ["c"], { NOCREATE: true }), [true]);
  assert.equal(await client.bf.exists("f", "c"), true);
  assert.deepEqual(await client.bf.mExists("f", ["a", "z"]), [true, false]);
  assert.equal(await client.bf.card("f"), 3);
  const info = await client.bf.info("f");
  assert.deepEqual([info.Capacity, info["Number of filters"], info["Expansion rate"]], [10, 2, 4]);
});

test("a grown filter is dumped and loaded", async () => {
  const binary = client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer });
  const items = Array.from({ length: 2000 }, (_, number) => String(number));
  await client.bf.mAdd("grown", items);
  for (let at = await binary.bf.scanDump("grown", 0); at.iterator; at = await binary.bf.scanDump("grown", at.iterator)) {
    await client.bf.loadChunk("copy", at.iterator, at.chunk);
  }
  assert.ok((await client.bf.mExists("copy", items)).every(Boolean));
});

test("cuckoo items are added, counted and deleted", async () => {
  assert.equal(await client.cf.reserve("c", 1e6, { BUCKETSIZE: 4, MAXITERATIONS: 9, EXPANSION: 2 }), "OK");
  assert.equal(await client.cf.add("c", "a"), true);
  assert.equal(await client.cf.addNX("c", "a"), false);
  assert.deepEqual(await client.cf.insert("c", ["a", "b"], { NOCREATE: true }), [true, true]);
  assert.deepEqual(await client.cf.insertNX("c", ["b", "c"], { CAPACITY: 100 }), [0, 1]);
  assert.equal(await client.cf.count("c", "a"), 2);
  assert.equal(await client.cf.del("c", "b"), true);
  assert.equal(await client.cf.del("c", "b"), false);
  assert.equal(await client.cf.exists("c", "a"), true);
  assert.deepEqual(await client.cf.mExists("c", ["b", "c"]), [false, true]);
  const info = await client.cf.info("c");
  assert.deepEqual([info["Number of items inserted"], info["Number of items deleted"]], [3, 1]);
  assert.deepEqual([info["Bucket size"], info["Max iterations"], info["Expansion rate"]], [4, 9, 2]);
});

test("a grown cuckoo filter is dumped and loaded", async () => {
  const { cf } = client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer });
  const items = Array.from({ length: 5000 }, (_, number) => String(number));
  await client.cf.insert("c-grown", items, { CAPACITY: 1000 });
  for (let at = await cf.scanDump("c-grown", 0); at.iterator; at = await cf.scanDump("c-grown", at.iterator)) {
    await client.cf.loadChunk("c-copy", at.iterator, at.chunk);
  }
  assert.ok((await client.cf.mExists("c-copy", items)).every(Boolean));
  assert.deepEqual(await client.cf.info("c-copy"), await client.cf.info("c-grown"));
});

test("a count-min sketch counts and merges", async () => {
  await client.cms.initByDim("cms:a", 1000, 5);
  await client.cms.initByProb("cms:b", 0.002, 0.04);
  assert.deepEqual(await client.cms.incrBy("cms:a", [{ item: "x", incrementBy: 5 }]), [5]);
  assert.equal(await client.cms.merge("cms:b", [{ name: "cms:a", weight: 3 }]), "OK");
  assert.deepEqual(await client.cms.query("cms:b", ["x", "z"]), [15, 0]);
  assert.deepEqual({ ...(await client.cms.info("cms:b")) }, { width: 1000, depth: 5, count: 15 });
});

test("a top-k list keeps the most frequent", async () => {
  await client.topK.reserve("top", 2);
  assert.deepEqual(await client.topK.add("top", ["a", "a", "b"]), [null, null, null]);
  assert.deepEqual(await client.topK.incrBy("top", { item: "c", incrementBy: 9 }), ["b"]);
  assert.deepEqual(await client.topK.query("top", ["a", "b"]), [true, false]);
  assert.deepEqual(await client.topK.count("top", "c"), [9]);
  assert.deepEqual(await client.topK.list("top"), ["c", "a"]);
  assert.deepEqual(await client.topK.listWithCount("top"), [{ item: "c", count: 9 }, { item: "a", count: 2 }]);
  assert.equal(Number((await client.topK.info("top")).decay), 0.9);
});

test("a t-digest gives quantiles and ranks", async () => {
  const digest = client.tDigest;
  await digest.create("td", { COMPRESSION: 50 });
  assert.deepEqual(await digest.quantile("td", [0.5]), [NaN]);
  await digest.add("td", [0, 1, 2, 3]);
  await digest.merge("td:all", "td", { OVERRIDE: true });
  assert.deepEqual([await digest.min("td:all"), await digest.max("td:all"), await digest.trimmedMean("td", 0, 1)], [0, 3, 1.5]);
  assert.deepEqual([await digest.cdf("td", [1.5]), await digest.rank("td", [2]), await digest.revRank("td", [2])], [[0.5], [2], [1]]);
  assert.deepEqual([await digest.byRank("td", [9]), await digest.byRevRank("td", [0])], [[Infinity], [3]]);
  await digest.reset("td");
  assert.equal((await digest.info("td")).Compression, 50);
});
