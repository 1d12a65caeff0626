import assert from "node:assert/strict";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { Worker } from "node:worker_threads";

import { Holder, Store } from "subgrant";

import {
  decisionOf,
  denied,
  folder,
  invalid,
  output,
  PACKAGE,
  READ,
  redis,
  world,
} from "./support.mjs";

const STORES = {
  memory: () => Store.memory(),
  sqlite: () => Store.sqlite(join(folder(), "store.sqlite")),
  redis: async (t) => Store.open((await redis(t)).url),
};

for (const [name, open] of Object.entries(STORES)) {
  test(name, async (t) => {
    const store = await open(t);
    const reason = async ({ verifier }, token, action = READ) =>
      (await decisionOf(verifier, token, action)).reason;

    await t.test("parallel calls never overspend", async () => {
      const here = world({ budget: "0.3" }, { store });
      const reasons = await Promise.all(
        Array.from({ length: 12 }, () => reason(here, here.token, { ...READ, cost: 0.1 })),
      );
      assert.deepEqual(reasons.sort(), [...Array(9).fill("budget"), null, null, null]);
    });

    await t.test("a sub-agent gets the subject, some tools and what is left", async () => {
      const { token, verifier } = world({ steps: 5, budget: 2 }, { store });
      verifier.authorize(token, { ...READ, cost: "0.25" });
      await verifier.charge(token, "0.5");
      const worker = await verifier.subagent(token, { agent: "worker", tools: ["Read"] });
      assert.equal(worker.token.subject, "alice");
      assert.deepEqual(worker.token.inspect().hops[1].caveats, {
        scopes: ["Read"],
        steps: 4,
        budget: "1.25",
      });

      verifier.authorize(worker, { ...READ, cost: 1n });
      assert.deepEqual((await verifier.usage(worker))[1], {
        hop: worker.token.id,
        depth: 1,
        agent: "worker",
        stopped: null,
        stepsUsed: 1,
        stepsLeft: 3,
        spent: "1.00",
        budgetLeft: "0.25",
        rate: null,
        rateLeft: null,
      });
      await assert.rejects(verifier.subagent(token, { agent: "w", tools: ["Bash"] }), {
        name: "WiderError",
      });
      await assert.rejects(verifier.subagent(token, { agent: "w" }), invalid(/tools/));
      await assert.rejects(verifier.charge(token, 1), denied("budget"));
    });

    await t.test("revocation ends a subtree and spares its twin", async () => {
      const here = world({ subject: "bob" }, { store });
      const [x, y] = [1, 2].map(() => here.token.delegate({ agent: "twin" }));
      await assert.rejects(here.verifier.revoke(y, x.id), denied("holder"));
      await here.verifier.revoke(here.token, x.id);
      assert.deepEqual(
        [await reason(here, x.delegate({ agent: "z" })), await reason(here, y)],
        ["revoked", null],
      );
      await assert.rejects(here.verifier.subagent(x, { agent: "z", tools: [] }), denied("revoked"));
      await store.revoke(y.id);
      await store.revokeSubject("bob", { before: new Date(0) });
      assert.deepEqual([await reason(here, y), await reason(here, here.token)], ["revoked", null]);
      await store.revokeSubject("bob");
      assert.equal(await reason(here, here.token), "revoked");
    });

    await t.test("an operator limits and suspends an agent", async () => {
      const here = world({ agent: "intern" }, { store });
      await store.register("intern", { scopes: ["Read"] });
      assert.equal(await reason(here, here.token, { scope: "Write" }), "scope");
      await store.suspend("intern");
      assert.deepEqual(await store.agents(), [
        { name: "intern", tier: null, scopes: ["Read"], registered: true, suspended: true },
      ]);
      assert.equal(await reason(here, here.token), "suspended");
      await store.resume("intern");
      assert.equal(await reason(here, here.token), null);
    });

    await t.test("the subject sees a call whole, and approves it once", async () => {
      const here = world({ approve: ["Write"] }, { store });
      const args = { n: 2n ** 63n, ["__proto__"]: { to: "x" } };
      const write = { scope: "Write", args };
      const denial = await decisionOf(here.verifier, here.token, write);
      const [request] = await store.pending();
      assert.deepEqual(
        [denial.decision, request.id, request.arguments],
        ["needs_approval", denial.pending, args],
      );
      await assert.rejects(store.accept(request, here.keyring.approverKey("mallory")), {
        code: "key",
      });
      await store.accept(request, here.keyring.approverKey("alice"));
      assert.deepEqual(
        [await reason(here, here.token, write), await reason(here, here.token, write)],
        [null, "approval"],
      );
      await store.reject((await store.pending())[0]);
      assert.equal(await reason(here, here.token, write), "rejected");
    });

    await t.test("a proof works once", async () => {
      const here = world({ bound: true }, { store });
      const proof = Holder.of(here.token, { keys: [here.keyring.agentKey("lead")] }).prove(READ);
      const proven = { ...READ, proof };
      assert.deepEqual(
        [await reason(here, here.token, proven), await reason(here, here.token, proven)],
        [null, "replay"],
      );
    });
  });
}

test("the event loop runs while the store stalls, and a dead store denies", async (t) => {
  const { url, server } = await redis(t);
  const store = await Store.open(url, { timeout: "1m" });
  const { token, verifier } = world({}, { store });
  server.kill("SIGSTOP");
  const decision = verifier.run(token, READ, () => "ran");
  assert.equal(await Promise.race([decision, sleep(50, "waiting")]), "waiting");
  server.kill("SIGCONT");
  assert.equal(await decision, "ran");

  server.kill("SIGKILL");
  await once(server, "exit");
  await assert.rejects(verifier.run(token, READ, assert.fail), denied("store_unavailable"));
  const error = await store.revoke(token.id).catch((error) => error);
  assert.equal(error.code, "store_unavailable");
  assert.doesNotMatch(inspect([store, error]), /hunter2/);
});

test("a store's options reach it", () => {
  const { token, verifier } = world({}, { store: Store.memory({ rowsPerRoot: 3 }) });
  const call = () => verifier.authorize(token.delegate({ agent: "w", steps: 1 }), READ);
  assert.throws(() => Array.from({ length: 9 }, call), denied("store_quota"));
});

const IN_FLIGHT = `
  const { Home } = require(${JSON.stringify(PACKAGE)});
  Home.open().then(async (home) => {
    const token = home.keyring.mint({ subject: "a", agent: "b", scopes: ["Read"], ttl: "1m" });
    home.verifier().authorize(token, { scope: "Read" });
    const verifier = home.verifier({ audit: () => {} });
    await verifier.run(token, { scope: "Read" }, () => {});
    for (let n = 0; n < 20; n++) verifier.run(token, { scope: "Read" }, () => process.exit(0));
  });`;

test("a process or a worker thread can end with decisions in flight", async () => {
  assert.equal(output(process.execPath, ["-e", IN_FLIGHT]), "");
  assert.deepEqual(await once(new Worker(IN_FLIGHT, { eval: true }), "exit"), [0]);
});
