// node-redis's typed Bloom API, in its default protocol. PORT names a server on loopback.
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
