// Times calls to the reference filesystem server, directly and through `subgrant mcp`.
//
//     scripts/install-mcp && cargo build --release && node crates/mcp/benches/stdio.mjs [BINARY]
//
// The sides take turns in short blocks, and each figure is a median. The proxy does its whole job:
// a two-hop token with a workspace, the shipped catalog, the default store, audit rows, receipts.
import assert from "node:assert";
import { mkdirSync, writeFileSync } from "node:fs";
import { sdk } from "../../cli/tests/mcp/peers/sdk.mjs";
import { binary, env, inRepository, median, overStdio, root, subgrant } from "./rig.mjs";

const files = `${root}/files`;
mkdirSync(files);

const lead = subgrant("mint --subject alice --agent lead --scope fs.* --ttl 1h");
env.SUBGRANT_TOKEN = subgrant(`delegate --agent worker --scope fs.read --workspace ${files}`, lead);

const server = inRepository(".tools/mcp/node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
const direct = [process.execPath, server, files];
const proxied = [binary, "mcp", "--catalog", inRepository("examples/catalogs/filesystem.toml"), "--", ...direct];
const clientInfo = { name: "bench", version: "1" };

async function official([command, ...args]) {
  const client = new (sdk("client").Client)(clientInfo);
  await client.connect(new (sdk("client/stdio").StdioClientTransport)({ command, args, env, stderr: "ignore" }));
  await client.listTools();
  return (params) => client.callTool(params);
}

async function bare(command) {
  const { ask } = overStdio(command);
  await ask("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
  return async (params) => (await ask("tools/call", params)).result;
}

async function compare(label, sides, bytes, rounds, block) {
  const path = `${files}/${bytes}.txt`;
  writeFileSync(path, Buffer.alloc(bytes, "A line of ordinary text, as a file would have it.\n"));
  const times = sides.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [side, call] of sides.entries()) {
      for (let i = 0; i < block; i++) {
        const start = performance.now();
        const result = await call({ name: "read_text_file", arguments: { path } });
        times[side].push(performance.now() - start);
        assert.equal(result.content[0].text.length, bytes);
        assert.equal(Boolean(result._meta?.["subgrant/receipt"]), side === 1);
      }
    }
  }
  // The first third warms the server up.
  const [alone, through] = times.map((all) => median(all.slice(all.length / 3)));
  console.log(`${label}: direct ${alone.toFixed(3)} ms, proxied ${through.toFixed(3)} ms, ${(through / alone).toFixed(2)}x`);
  return [alone, through];
}

await compare("1 KB, official client", [await official(direct), await official(proxied)], 1e3, 75, 50);
const sides = [await bare(direct), await bare(proxied)];
await compare("1 KB, bare client", sides, 1e3, 75, 50);
const small = await compare("1 MB, bare client", sides, 1e6, 30, 1);
const large = await compare("10 MB, bare client", sides, 1e7, 9, 1);
const [alone, through] = large.map((time, side) => (time / small[side]).toFixed(1));
console.log(`10 MB against 1 MB (10x is linear): direct ${alone}x, proxied ${through}x`);
process.exit();
