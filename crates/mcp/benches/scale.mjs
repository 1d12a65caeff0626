// Gives the proxy an input and one ten times as large, over stdio and HTTP. It needs Linux.
//
//     cargo build --release && node crates/mcp/benches/scale.mjs [BINARY]
//
// Each size has a process of its own, and they take turns. Time is the median processor time of the
// proxy alone, and memory its peak. No ratio should be much over ten.
import assert from "node:assert";
import { readFileSync, readdirSync, writeFileSync } from "node:fs";
import { binary, inRepository, median, overStdio, request, root, start, subgrant } from "./rig.mjs";

const ROUNDS = 9;
const times = (count, make) => Array.from({ length: count }, (_, n) => make(n));
const mint = (...flags) => subgrant("mint --subject alice --agent lead --ttl 1h --max-depth 32", "", ...flags);
const chain = (hops, flags) =>
  times(hops - 1, String).reduce((parent) => subgrant("delegate --agent w", parent, ...flags), mint(...flags));
const scopes = (count, name) => times(count, (n) => `--scope=${name}${n}`);
const call = (args) => ["tools/call", { name: "t0", arguments: args }];
const hasReceipt = ({ result }) => result._meta["subgrant/receipt"];
const lists = (count) => ({ result }) => result.tools.length === count;
const plain = mint("--scope=*");

// Every hop has three counters, and as many scopes as leave 32 hops within 8,000 characters.
const worst = (tenths) =>
  chain(Math.floor(3.2 * tenths), ["--steps=9999", "--budget=9", "--rate=9999/1m", ...scopes(36, "t")]);
const forge = (token) => `${token.slice(0, -9)}${token.at(-9) === "A" ? "B" : "A"}${token.slice(-8)}`;

// Each gives the input for 1 or 10 tenths of the full size.
const cases = {
  "32 hops": (tenths) => ({ token: chain(Math.floor(3.2 * tenths), ["--scope=t0"]) }),
  "300 scopes": (tenths) => ({ token: mint(...scopes(30 * tenths, "t")) }),
  "50 argument rules": (tenths) => ({
    token: mint("--scope=t0", ...times(5 * tenths, (n) => `--arg=t0:a${n} glob logs/*.txt`)),
    message: call(Object.fromEntries(times(5 * tenths, (n) => [`a${n}`, "logs/a.txt"]))),
  }),
  "1 MB in one argument": (tenths) => ({ message: call({ text: "some text\n".repeat(1e4 * tenths) }) }),
  "1 MB of small objects": (tenths) => ({ message: call({ rows: times(5e3 * tenths, (n) => ({ Id: n, v: "x" })) }) }),
  "1,000 tools listed": (tenths) => ({ tools: 100 * tenths, message: ["tools/list", {}], check: lists(100 * tenths) }),
  "the worst token": (tenths) => ({ token: worst(tenths) }),
  "the worst token lists": (tenths) => ({ token: worst(tenths), tools: 1000, message: ["tools/list", {}], check: lists(36) }),
  "200 forged tokens": (tenths) => ({
    token: forge(worst(10)),
    repeats: 20 * tenths,
    check: (answer) => JSON.stringify(answer).includes("bad_signature"),
  }),
};

const server = (tools) => [process.execPath, inRepository("crates/mcp/benches/server.mjs"), String(tools)];
const upstreams = {};
const upstream = (tools) => (upstreams[tools] ??= start([...server(tools), "http"], "stdout").line());

function catalog(tools) {
  const path = `${root}/${tools}.toml`;
  writeFileSync(path, times(tools, (n) => `[tools.t${n}]\ntier = 1\npaths = []\ncost = "0"\n`).join(""));
  return `--catalog=${path}`;
}

const transports = {
  stdio: (token, tools) => overStdio([binary, "mcp", catalog(tools), "--", ...server(tools)], { SUBGRANT_TOKEN: token }),
  async HTTP(token, tools) {
    const flags = ["--listen=127.0.0.1:0", catalog(tools), `--upstream=${await upstream(tools)}`];
    const { child, line } = start([binary, "serve", ...flags], "stderr");
    const url = `${(await line()).match(/http:\S+/)[0]}/mcp`;
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const post = (body) => fetch(url, { method: "POST", headers, body });
    return { child, ask: async (method, params) => (await post(request(1, method, params))).json() };
  },
};

const processorMs = ({ pid }) =>
  readdirSync(`/proc/${pid}/task`).reduce((sum, id) => sum + parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`)) / 1e6, 0);
const peakMb = ({ pid }) => readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1] / 1e3;
const growth = ([small, large], unit) => `${small.toFixed(2)} to ${large.toFixed(2)} ${unit}, ${(large / small).toFixed(1)}x`;

async function inTurns(sides, measure) {
  const taken = sides.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, side] of sides.entries()) taken[index].push(await measure(side));
  }
  return taken.map(median);
}

for (const [label, make] of Object.entries(cases)) {
  const usual = { token: plain, tools: 100, message: call({}), repeats: 4, check: hasReceipt };
  const inputs = [1, 10].map((tenths) => ({ ...usual, ...make(tenths) }));
  for (const [transport, connect] of Object.entries(transports)) {
    const sides = await Promise.all(inputs.map(async (input) => ({ ...input, ...(await connect(input.token, input.tools)) })));
    const time = await inTurns(sides, async ({ child, ask, message, repeats, check }) => {
      const before = processorMs(child);
      for (let n = 0; n < repeats; n++) assert(check(await ask(...message)), label);
      return (processorMs(child) - before) / usual.repeats;
    });
    console.log(`${label}, ${transport}: ${growth(time, "ms")}; ${growth(sides.map(({ child }) => peakMb(child)), "MB")}`);
    sides.forEach(({ child }) => child.kill());
  }
}

const drafts = await inTurns([100, 1000], async (tools) => {
  const url = await upstream(tools);
  const started = performance.now();
  assert.equal(subgrant(`catalog draft --upstream ${url}`).split("[tools.").length, tools + 1);
  return performance.now() - started;
});
console.log(`1,000 tools drafted, by the clock: ${growth(drafts, "ms")}`);
process.exit();
