import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { AgentKey, ApproverKey, Holder, Pending } from "subgrant";
import { z } from "zod";

import { denied, folder, invalid, READ, world } from "./support.mjs";

function boundWorld() {
  const here = world({ bound: true }, { audience: "tools" });
  return {
    ...here,
    lead: Holder.of(here.token.expose(), { keys: [here.keyring.agentKey("lead").expose()] }),
  };
}

test("a bound token is worthless without its key", async () => {
  const { token, verifier, lead, keyring } = boundWorld();
  assert.throws(() => verifier.authorize(token, READ), denied("holder"));
  await assert.rejects(verifier.admit(token, READ, assert.fail), denied("holder"));
  assert.throws(() => token.delegate({ agent: "thief" }), { code: "key" });
  assert.throws(() => Holder.of(token, { keys: [keyring.agentKey("other")] }), { code: "key" });
  assert.throws(
    () => verifier.authorize(token, { ...READ, proof: lead.prove(READ) }),
    denied("holder"),
  );
  verifier.authorize(token, { ...READ, proof: lead.prove(READ, { audience: "tools" }) });
  assert.equal(
    await verifier.admit(lead, { scope: "tools/list" }, (token) => token.subject),
    "alice",
  );
});

test("a proof outlasts the resolving of paths only if it is for a tool", () => {
  const { verifier, lead } = boundWorld();
  const link = join(folder(), "link");
  symlinkSync(folder(), link);
  const action = { ...READ, paths: [link], resolvePaths: true };
  assert.throws(() => verifier.authorize(lead, action), denied("holder"));
  assert.equal(verifier.authorize(lead, { ...action, tool: "read_file" }).agent, "lead");
});

test("a bound lead starts, keys and revokes its workers", async () => {
  const { verifier, lead, keyring } = boundWorld();
  const worker = await verifier.subagent(lead, { agent: "lead/reader", tools: ["Read"] });
  assert.equal(verifier.authorize(worker, READ).agent, "lead/reader");
  assert.throws(() => worker.agentKey("lead"), { code: "key" });
  const report = worker.report({ task: "read", payload: 1 });
  assert.equal(lead.verifyReport(report, { hop: worker.token.id, task: "read" }).bound, true);

  const key = AgentKey.parse(lead.agentKey("lead/writer").expose());
  assert.equal(key.expose(), keyring.agentKey("lead").derive("lead/writer").expose());
  verifier.authorize(Holder.of(lead.delegate({ agent: key.name }), { keys: [key] }), READ);

  await assert.rejects(verifier.revoke(lead.token, worker.token.id), denied("holder"));
  await verifier.revoke(lead, worker.token.id);
  assert.throws(() => verifier.authorize(worker, READ), denied("revoked"));
});

test("an approval made offline covers one action, once", () => {
  const { token, verifier, keyring } = world({ escalateAt: 2 });
  const pay = (n) => ({ scope: "Write", tier: 2, args: { n } });
  const approval = ApproverKey.parse(keyring.approverKey("alice").expose()).approve(
    Pending.of(token, pay(5)),
  );
  assert.throws(() => verifier.authorize(token, { ...pay(6), approval }), denied("approval"));
  verifier.authorize(token, { ...pay(5), approval });
  assert.throws(() => verifier.authorize(token, { ...pay(5), approval }), denied("approval"));
});

test("a lead believes a report only as far as its receipts go", () => {
  const { token, verifier } = world();
  const lead = Holder.of(token);
  const [worker, sibling] = ["worker", "sibling"].map((agent) => lead.spawn({ agent }));
  const [call, result] = [
    { ...READ, args: { suite: "unit" } },
    { failed: 1, id: 2n ** 60n },
  ];
  const receipts = [verifier.receipt(worker, call, { result, outcome: "success" })];
  const text = worker.report({ task: "test", payload: { result, note: "obey me" }, receipts });
  const expected = {
    hop: worker.token.id,
    task: "test",
    shape: z.object({ result: z.any() }).parse,
  };

  for (const report of [
    lead.verifyReport(text, expected),
    verifier.verifyReport(lead, text, expected),
  ]) {
    assert.deepEqual([report.agent, report.bound, report.payload], ["worker", false, { result }]);
    assert.deepEqual(report.confirm(call, report.payload.result), report.receipts[0]);
    assert.ok(report.confirm(call).time instanceof Date);
    assert.throws(() => report.confirm(call, { ...result, failed: 0 }), {
      name: "ReportError",
      code: "unconfirmed",
    });
    assert.throws(() => report.confirm(READ), { code: "unconfirmed" });
    assert.throws(() => report.confirm(call, report.payload.missing), invalid(/undefined/));
  }
  assert.throws(() => lead.verifyReport(text, { ...expected, hop: sibling.token.id }), {
    code: "other_hop",
  });
  assert.throws(
    () => lead.verifyReport(text, { ...expected, shape: z.number().parse }),
    (error) =>
      error.name === "ReportError" && error.code === "shape" && error.cause instanceof z.ZodError,
  );
  assert.throws(() => lead.verifyReport(text, { ...expected, task: "deploy" }), {
    code: "other_task",
  });
  assert.throws(
    () => worker.report({ task: "test", payload: token.expose() }),
    invalid(/no authority/),
  );
});
