import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { currentToken, Store, Verifier, withToken } from "subgrant";

import { decisionOf, denied, folder, invalid, READ, world } from "./support.mjs";

const sqlite = () => Store.sqlite(join(folder(), "store.sqlite"));

test("an allow says who acts, and a denial who refused", () => {
  const { token, verifier } = world();
  const worker = token.delegate({ agent: "worker", scopes: ["Read"] });
  assert.deepEqual(verifier.authorize(worker.expose(), READ).toJSON(), {
    decision: "allow",
    depth: 1,
    hop: worker.id,
    agent: "worker",
    subject: "alice",
  });
  const message = 'denied at depth 1 (worker): scope "Write" is not among Read';
  assert.throws(
    () => verifier.authorize(worker, { scope: "Write" }),
    denied("scope", { depth: 1, agent: "worker", message }),
  );
});

test("a denial cannot pass an if, with or without await", async () => {
  const { token, verifier } = world({}, { store: await sqlite() });
  const [bash, ran] = [{ scope: "Bash" }, []];
  const run = () => ran.push("Bash");
  assert.throws(() => verifier.authorize(token, bash) && run(), denied("scope"));
  await assert.rejects(verifier.run(token, bash, run), denied("scope"));
  assert.throws(() => verifier.run(token, bash) && run(), invalid(/as a function/));
  assert.throws(() => verifier.decide(token, bash) && run(), invalid(/as a function/));
  assert.throws(() => verifier.admit("", bash) && run(), invalid(/as a function/));
  assert.deepEqual(ran, []);
  assert.equal(await verifier.run(token, READ, (allowed) => allowed.agent), "lead");
});

test("an error in the permitted work is not taken for this call's denial", async () => {
  const { token, verifier } = world();
  const then = { allow: () => verifier.authorize(token, { scope: "Bash" }), deny: () => "denied" };
  await assert.rejects(verifier.decide(token, READ, then), denied("scope"));
});

test("the short way and the long way agree", async () => {
  const { token, verifier } = world({ tier: 1, workspace: ["/w/app"] });
  const lists = [
    undefined,
    [],
    ["/w/app/x"],
    [""],
    [`/w/app/${"x".repeat(4000)}/../../y`],
    ["/w/app/é"],
    ["/w/app2"],
    ["/w/app/../x"],
    ["x"],
    ["/w/app/\0"],
    ["/w/app/x", "/etc"],
  ];
  const seen = new Set();
  for (const text of [token.expose(), token.expose().replace("s", "ų"), "", "x".repeat(9000)]) {
    for (const scope of ["Read", "read", "Read\0", ""]) {
      for (const tier of [undefined, 0, 1, 2, 255]) {
        for (const paths of lists) {
          const short = await decisionOf(verifier, text, { scope, tier, paths });
          assert.deepEqual(
            short,
            await decisionOf(verifier, text, { scope, tier, paths, dryRun: false }),
          );
          seen.add(short.reason);
        }
      }
    }
  }
  assert.deepEqual(seen, new Set([null, "scope", "tier", "workspace", "malformed"]));
});

test("a fact that would be dropped or bent is refused", () => {
  const { token, verifier } = world({ tier: 1 });
  const cycle = {};
  cycle.self = cycle;
  const wrong = [
    { tier: 256 },
    { tier: 2 ** 32 },
    { tier: -1 },
    { tier: 0.5 },
    { tier: "1" },
    { tier: NaN },
    { scope: undefined },
    { calller: "x" },
    { paths: [7] },
    { args: cycle },
    { args: { n: 2n ** 64n } },
    { args: { to: new Map() } },
    { args: { to: { toJSON: () => "x" } } },
  ];
  for (const facts of wrong)
    assert.throws(
      () => verifier.authorize(token, { ...READ, tier: 1, ...facts }),
      invalid(/^invalid/),
    );
});

test("integers keep every digit, and ambiguous arguments are denied", () => {
  const { token, verifier } = world({ args: ["Read:id =9007199254740993"] });
  verifier.authorize(token, { ...READ, args: { id: 9007199254740993n } });
  verifier.authorize(token, { ...READ, args: '{"id": 9007199254740993}' });
  for (const args of [
    { id: 9007199254740992n },
    { id: 2 ** 53 },
    { id: "9007199254740993" },
    { id: 9007199254740993n, ID: 1 },
    '{"id":1,"id":9007199254740993}',
  ]) {
    assert.throws(
      () => verifier.authorize(token, { ...READ, args }),
      denied("argument", { agent: "lead" }),
    );
  }
});

test("each fact and option reaches the verifier", () => {
  const { token, verifier, keyring, store } = world(
    { audience: ["tools"], classes: { pii: 1 }, workspace: ["/w"], exclude: ["/w/no"], steps: 1 },
    { audience: "tools" },
  );
  const action = {
    ...READ,
    classes: { pii: 1 },
    paths: ["/w"],
    recursive: false,
    caller: "lead",
    dryRun: true,
  };
  verifier.authorize(token, action);
  verifier.authorize(token, action);
  for (const [facts, reason] of [
    [{ classes: { pii: 2 } }, "classification"],
    [{ recursive: true }, "workspace"],
    [{ caller: "other" }, "holder"],
    [{ at: token.expires.getTime() + 1 }, "expired"],
  ]) {
    const at = facts.at && new Date(facts.at);
    assert.throws(() => verifier.authorize(token, { ...action, ...facts, at }), denied(reason));
  }
  for (const [options, reason] of [
    [{ audience: "other" }, "audience"],
    [{ requireBound: true }, "holder"],
    [{ requireRegistered: true }, "unregistered"],
  ]) {
    assert.throws(
      () =>
        new Verifier(keyring, store, { audience: "tools", ...options }).authorize(token, action),
      denied(reason),
    );
  }
  assert.throws(
    () => Verifier.stateless(keyring, { audience: "tools" }).authorize(token, action),
    denied("store_required"),
  );
  assert.deepEqual(
    [verifier.offers(token, action), verifier.offers(token, { scope: "Bash" })],
    [true, false],
  );
  assert.throws(() => new Verifier(keyring), invalid(/stateless/));
  assert.throws(() => new Verifier(keyring, store, { requireBoud: true }), invalid(/requireBoud/));
});

// The first store answers on JavaScript's thread, and the second on another.
for (const [name, open] of Object.entries({ memory: () => Store.memory(), sqlite })) {
  test(`${name}: only a handler's true clears a custom caveat`, async () => {
    const answers = {
      yes: () => true,
      no: () => false,
      truthy: () => 1,
      promise: () => Promise.resolve(true),
      error: () => assert.fail(),
    };
    const seen = [];
    const region = (value, action) => {
      seen.push([value, currentToken()]);
      return answers[action.args.answer]();
    };
    const { token, verifier } = world(
      { custom: { region: 2n ** 60n } },
      { store: await open(), custom: { region } },
    );
    const reasons = await Promise.all(
      Object.keys(answers).map(
        async (answer) =>
          (
            await withToken(answer, () =>
              decisionOf(verifier, token, { ...READ, args: { answer } }),
            )
          ).reason,
      ),
    );
    assert.deepEqual(reasons, [null, "custom", "custom", "custom", "custom"]);
    assert.deepEqual(
      seen.sort(),
      Object.keys(answers)
        .map((answer) => [2n ** 60n, answer])
        .sort(),
    );
    const unknown = token.delegate({ agent: "w", custom: { toString: 1 } });
    assert.equal(
      (await decisionOf(verifier, unknown, { ...READ, args: { answer: "yes" } })).reason,
      "unknown_caveat",
    );
  });

  test(`${name}: the hook and the log get every decision, or the call is denied`, async () => {
    const [records, auditLog] = [[], join(folder(), "audit.jsonl")];
    const { token, verifier, keyring, store } = world(
      {},
      { store: await open(), audit: (record) => records.push(record), auditLog },
    );
    verifier.authorize(token, { ...READ, args: { file: "a", password: "b" }, logArgs: ["file"] });
    await decisionOf(verifier, token, { scope: "Bash" });
    await verifier.charge(token, 1);
    assert.deepEqual(
      records.map(({ event, decision }) => `${event} ${decision}`),
      ["call allow", "call deny", "charge allow"],
    );
    assert.deepEqual(records[0].action.arguments, { file: "a" });
    assert.deepEqual(
      readFileSync(auditLog, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line)),
      records,
    );

    for (const options of [
      { audit: () => assert.fail() },
      { audit: () => Promise.resolve() },
      { auditLog: folder() },
    ]) {
      const broken = new Verifier(keyring, store, options);
      assert.equal((await decisionOf(broken, token, READ)).reason, "audit_unavailable");
    }
    assert.throws(
      () => new Verifier(keyring, store, { audit: async () => {} }),
      invalid(/synchronous/),
    );
  });
}
