// node-redis's typed Bloom and cuckoo APIs, in its default protocol. PORT names a server on loopback.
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
