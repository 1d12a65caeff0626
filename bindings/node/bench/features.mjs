// Usage: features.mjs BASELINE [PATTERN]
//
// Every feature beside the same job in Rust, and beside itself on a tenth of the input. BASELINE is
// the `baseline` example of `subgrant-bindings`. The sides take turns, and the best round counts.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { performance } from "node:perf_hooks";
import { createInterface } from "node:readline";

import { guard, Holder, Keyring, Pending, Store, Token, Verifier, withToken } from "subgrant";

const ROUNDS = 7;
const ROUND_NS = 5e6;
const WARM_UP_NS = 60e6;
const [program, pattern = ""] = process.argv.slice(2);

const rust = spawn(program, { stdio: ["pipe", "pipe", "inherit"] });
const lines = createInterface(rust.stdout)[Symbol.asyncIterator]();
const hear = async () => JSON.parse((await lines.next()).value);
const { jobs, ...setup } = await hear();
const keyring = Keyring.fromJson(setup.keyring);

async function prepare(job) {
  const { token: text, scope, tier, paths, classes, cost, arguments: args } = job;
  const hooks = job.hooks ? { custom: { region: (value) => value === "eu" }, audit() {} } : {};
  const verifier = job.store
    ? new Verifier(keyring, await Store.open(job.store), hooks)
    : Verifier.stateless(keyring, hooks);
  const token = Token.parse(text);
  const holder = Holder.of(token, { keys: [keyring.agentKey(token.agent)] });
  const worker = job.step === "Report" && holder.spawn({ agent: "worker" });
  const approver = keyring.approverKey("alice");
  const terms = { agent: "worker", scopes: job.scopes, args: job.rules, ttl: "1m" };
  const stated = (facts) => Object.fromEntries(Object.entries(facts).filter(([, f]) => f !== null));
  const action = stated({ scope, tier, paths, classes, cost, args });
  const options = stated({ scope, tier, classes, paths: job.path_arguments });
  const [tool, asyncTool] = [() => {}, async () => {}].map((f) => guard(verifier, options, f));
  const then = { allow: () => assert.ok(!job.denied), deny: () => assert.ok(job.denied) };
  return {
    Mint: () => keyring.mint({ subject: "alice", ...terms }).expose(),
    Delegate: () => token.delegate(terms).expose(),
    Parse: () => Token.parse(text),
    Inspect: () => token.inspect(),
    Effective: () => token.effective(),
    Authorize() {
      try {
        verifier.authorize(text, action);
      } catch {
        return then.deny();
      }
      then.allow();
    },
    AuthorizeAsync: () => verifier.decide(text, action, then),
    VerifyAndCheck: () => verifier.authorize(verifier.verify(text), action),
    Guard: () => withToken(text, () => tool(args)),
    GuardAsync: () => withToken(text, () => asyncTool(args)),
    Prove: () => holder.prove(action),
    Approve: () => approver.approve(Pending.of(token, action)),
    Report() {
      const report = worker.report({ task: "task", payload: args });
      return holder.verifyReport(report, { hop: worker.token.id, task: "task" });
    },
  }[job.step];
}

async function nanosPerCall(job, step, calls) {
  const waits = job.step.endsWith("Async");
  const start = performance.now();
  for (let call = 0; call < calls; call++) {
    const result = step();
    if (waits) await result;
  }
  return ((performance.now() - start) * 1e6) / calls;
}

const row = (name, ...cells) =>
  console.log(name.padEnd(36) + cells.map((cell) => cell.padStart(12)).join(""));
row("", "Node, µs", "Rust, µs", "Node / Rust", "10x input", "10x in Rust");
let previous;
for (const [index, job] of jobs.entries()) {
  if (!job.name.match(pattern)) continue;
  const step = await prepare(job);
  let [ours, theirs] = [Infinity, Infinity];
  for (let calls = 1; calls === 1 || calls * ours < WARM_UP_NS; calls *= 2)
    ours = await nanosPerCall(job, step, calls);
  const calls = Math.ceil(ROUND_NS / ours);
  for (let round = 0; round < ROUNDS; round++) {
    ours = Math.min(ours, await nanosPerCall(job, step, calls));
    rust.stdin.write(`${index} ${calls}\n`);
    theirs = Math.min(theirs, await hear());
  }
  const ratios = [
    ours / theirs,
    ...(job.tenfold ? [ours / previous.ours, theirs / previous.theirs] : []),
  ];
  const times = [ours, theirs].map((nanos) => (nanos / 1e3).toFixed(2));
  row(job.name, ...times, ...ratios.map((ratio) => `${ratio.toFixed(1)}x`));
  previous = { ours, theirs };
}
rust.stdin.end();
