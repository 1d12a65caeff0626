import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { currentToken, Pending, Store, Verifier, withToken } from "subgrant";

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

test("text of any length and alphabet reaches the verifier as it is", async () => {
  const records = [];
  const { token, verifier } = world({}, { audit: (record) => records.push(record.action) });
  for (const length of [0, 1, 39, 40, 41, 5000, 16_384, 100_000]) {
    for (const letter of ["x", "é", "λ", "😀", "\0"]) {
      const text = "x".repeat(length) + letter;
      const args = { text, [text]: [text, -1.5, 2 ** 53 - 1, -(2n ** 63n), true, null, {}] };
      assert.deepEqual(Pending.of(token, { args, ...READ }).arguments, args);
      assert.equal(verifier.authorize(token, { args, ...READ }).agent, "lead");
      assert.equal(
        (await decisionOf(verifier, token, { args, scope: `Read${letter}` })).reason,
        "scope",
      );
    }
  }
  assert.equal(records.length, 80);
});

test("half a surrogate pair, and arguments past the limit, are refused", () => {
  const { token, verifier } = world({ scopes: ["*"] });
  assert.throws(() => verifier.authorize(`${token.expose()}\ud800`, READ), denied("malformed"));
  assert.throws(() => verifier.authorize(token, { scope: "\ud800" }), invalid(/Unicode/));
  for (const text of ["\ud800", `${"x".repeat(99)}\udc00`, "x".repeat(2 ** 24)])
    assert.throws(() => verifier.authorize(token, { ...READ, args: { text } }), denied("argument"));
});

test("a number has the digits that JSON would send", () => {
  const { token } = world();
  const id = (args) => Pending.of(token, { ...READ, args }).id;
  const all = [0, -0, 1, -1, 0.1, 1e-7, 2 ** 53, 2 ** 60, -(2 ** 60), 1e30];
  assert.equal(id({ all }), id(JSON.stringify({ all })));
  assert.notEqual(id({ n: 2 ** 60 }), id({ n: 2n ** 60n }));
});

test("a decision in the middle of another changes nothing in it", () => {
  const wide = world();
  const interrupt = () => wide.verifier.authorize(wide.token, { scope: "Write" }) && true;
  const { token, verifier } = world(
    { scopes: ["Read"], custom: { ask: 1 } },
    { custom: { ask: interrupt } },
  );
  const action = (scope) => ({
    scope,
    get tier() {
      return interrupt() && 1;
    },
  });
  assert.equal(verifier.authorize(token, action("Read")).hop, token.id);
  assert.throws(() => verifier.authorize(token, action("Write")), denied("scope"));
  assert.throws(() => wide.verifier.authorize(token, action("Write")), denied("unknown_key"));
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
    { calller: null },
    { resolvePaths: null },
    { dryRun: null },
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
  const inheriting = Object.assign(Object.create({ caller: "x" }), READ);
  for (const action of [null, "Read", inheriting, Object.assign(new Map(), READ)])
    assert.throws(() => verifier.authorize(token, action), invalid(/plain object/));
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
