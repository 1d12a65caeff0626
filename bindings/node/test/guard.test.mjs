import assert from "node:assert/strict";
import { mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { types } from "node:util";

import { currentToken, guard, Holder, Home, Pending, Store, withToken } from "subgrant";

import { denied, folder, invalid, READ, world } from "./support.mjs";

test("a guard keeps its tool's shape", async () => {
  const { token, verifier } = world();
  function add(a, b) {
    return this.base + a + b;
  }
  add.schema = { type: "object" };
  const guarded = guard(verifier, { ...READ, params: ["a", "b"] }, add);
  assert.deepEqual([guarded.name, guarded.length, guarded.schema], ["add", 2, add.schema]);
  assert.equal(
    withToken(token, () => guarded.call({ base: 1 }, 2, 3)),
    6,
  );

  const fetch = guard(verifier, { ...READ, context: true }, async ({ url }, context) => [
    url,
    context(),
  ]);
  assert.ok(types.isAsyncFunction(fetch));
  assert.deepEqual(await withToken(token, () => fetch({ url: "u" }, () => "c")), ["u", "c"]);

  const stream = guard(verifier, READ, async function* () {
    yield 1;
  });
  assert.equal((await withToken(token, stream).next()).value, 1);
});

test("with no token the tool does not run, and that is audited", async () => {
  const records = [];
  const { token, verifier } = world({}, { audit: (record) => records.push(record.decision) });
  const none = denied("malformed", { message: /no token/ });
  const tool = guard(verifier, READ, () => assert.fail());
  assert.throws(tool, none);
  await assert.rejects(
    guard(verifier, READ, async () => assert.fail()),
    none,
  );
  assert.throws(() => withToken(token, () => withToken(undefined, tool)), none);
  assert.deepEqual(records, ["deny", "deny", "deny"]);
});

test("a call whose arguments cannot be read is audited", async () => {
  const reasons = [];
  const audit = (record) => reasons.push(record.reason);
  const { token, verifier, keyring } = world({ bound: true }, { audit });
  const holder = Holder.of(token, { keys: [keyring.agentKey("lead")] });
  const deep = `{"a": ${"[".repeat(200)}${"]".repeat(200)}}`;
  for (const tool of [() => assert.fail(), async () => assert.fail()]) {
    for (const json of [deep, '{"a": 1, "A": 2}', '{"a": 1e999}', "7"]) {
      const call = async () => guard(verifier, READ, tool)(JSON.parse(json));
      await assert.rejects(withToken(holder, call), invalid(/./));
      assert.deepEqual(reasons.splice(0), ["argument"]);
    }
  }
});

test("a verifier's files stay put when the working directory changes", (t) => {
  const [before, first, second] = [process.cwd(), folder(), folder()];
  t.after(() => process.chdir(before));
  process.chdir(first);
  const { token, verifier } = world({}, { protect: ["secrets"], auditLog: "audit.jsonl" });
  process.chdir(second);
  const read = guard(verifier, { ...READ, paths: ["path"] }, () => assert.fail());
  for (const path of [join(first, "secrets/key"), join(first, "audit.jsonl")])
    assert.throws(() => withToken(token, () => read({ path })), denied("workspace"));
  assert.deepEqual([readdirSync(first).includes("audit.jsonl"), readdirSync(second)], [true, []]);
});

test("concurrent agents never see each other's token", async () => {
  const { token, verifier } = world({}, { store: await Store.sqlite(join(folder(), "s")) });
  const whoAmI = guard(verifier, { scope: "Write" }, async () => currentToken().agent);
  const agents = Array.from({ length: 40 }, (_, n) =>
    token.delegate({ agent: `agent${n}`, scopes: [n % 2 ? "Read" : "Write"] }),
  );
  const answers = await Promise.all(
    agents.map((agent, n) =>
      withToken(agent, async () => {
        await sleep((n * 7) % 5);
        return whoAmI().catch((error) => `denied ${error.agent}`);
      }),
    ),
  );
  assert.deepEqual(
    answers,
    agents.map(({ agent }, n) => (n % 2 ? `denied ${agent}` : agent)),
  );
  assert.equal(currentToken(), undefined);
});

test("a guard sees a path as the file system will", () => {
  const [root, link] = [folder(), join(folder(), "link")];
  const app = join(root, "app");
  mkdirSync(app);
  symlinkSync(root, join(app, "door"));
  symlinkSync(app, link);
  const { token, verifier } = world({ workspace: [link] });
  const move = guard(verifier, { ...READ, paths: ["from", "to"] }, () => "moved");
  const moveTo = (to) => withToken(token, () => move({ from: [join(app, "a")], to }));

  for (const to of [join(app, "new/file"), join(link, "b"), relative(".", app)])
    assert.equal(moveTo(to), "moved");
  const outside = join(app, "door/old.txt");
  for (const to of [
    outside,
    [app, root],
    `${app}/../x`,
    `${app}2`,
    "x",
    "~/x",
    undefined,
    7,
    pathToFileURL(root),
  ]) {
    assert.throws(() => moveTo(to), denied("workspace"));
  }
  // A plain check compares text.
  verifier.authorize(token, { ...READ, paths: [outside] });

  const inApp = guard(verifier, { ...READ, paths: ({ name }) => [join(app, name)] }, () => "read");
  assert.equal(
    withToken(token, () => inApp({ name: "a" })),
    "read",
  );
  assert.throws(() => withToken(token, () => inApp({ name: "door/a" })), denied("workspace"));
});

test("a guard resolves an argument under a directory", () => {
  const app = folder();
  symlinkSync(folder(), join(app, "door"));
  const { token, verifier } = world({ args: [`Read:file under ${app}`] });
  const read = guard(verifier, READ, () => "read");
  assert.equal(
    withToken(token, () => read({ file: join(app, "a") })),
    "read",
  );
  assert.throws(
    () => withToken(token, () => read({ file: join(app, "door/a") })),
    denied("argument"),
  );
});

test("no token lets a guarded tool reach Subgrant's own files", async () => {
  const home = await Home.open(folder());
  const token = home.keyring.mint({ subject: "alice", agent: "lead", scopes: ["*"], ttl: "1h" });
  const read = guard(home.verifier(), { ...READ, paths: ["path"] }, async () => "read");
  const readAs = (path) => withToken(token, () => read({ path }));
  assert.equal(await readAs(folder()), "read");
  for (const path of [
    join(home.path, "store.sqlite"),
    join(home.path, ".."),
    process.env.SUBGRANT_HOME,
    [home.path, 7],
    pathToFileURL(home.path),
  ]) {
    await assert.rejects(readAs(path), denied("workspace"));
  }
});

test("rules, costs and approvals follow the arguments", () => {
  const { token, verifier, keyring } = world({
    args: ["Write:n 1..5"],
    budget: 9,
    approve: ["Write"],
  });
  const options = { scope: "Write", params: ["n"], cost: ({ n }) => n };
  const [pay, refund] = ["pay", "refund"].map((tool) =>
    guard(verifier, { ...options, tool }, (n) => n),
  );
  const approval = keyring
    .approverKey("alice")
    .approve(Pending.of(token, { scope: "pay", args: { n: 5 } }));
  assert.throws(() => withToken(token, () => pay(6), { approval }), denied("argument"));
  assert.throws(() => withToken(token, () => pay(4), { approval }), denied("approval"));
  assert.throws(() => withToken(token, () => refund(5), { approval }), denied("approval"));
  assert.equal(
    withToken(token, () => pay(5), { approval }),
    5,
  );
  assert.throws(() => withToken(token, () => pay(5)), denied("budget"));
});

test("a bound holder proves each guarded call", async () => {
  const { token, verifier, keyring } = world({ bound: true }, { audience: "tools" });
  const holder = Holder.of(token, { keys: [keyring.agentKey("lead")] });
  const read = guard(verifier, { ...READ, tool: "read", paths: ["path"] }, async () => "read");
  const call = () => read({ path: "relative" });
  assert.deepEqual(await withToken(holder, () => Promise.all([call(), call()])), ["read", "read"]);
  await assert.rejects(withToken(token, call), denied("holder"));
  const proof = holder.prove({ scope: "read", args: { path: "relative" } }, { audience: "tools" });
  assert.equal(await withToken(token.expose(), call, { proof }), "read");
});

test("a tool never runs on arguments other than those checked", async () => {
  const { token, verifier } = world({ args: ["Read:n 1..5"] });
  const args = { n: 1 };
  const later = guard(verifier, READ, async (own) => (await sleep(1), own.n));
  const lazy = guard(verifier, READ, function* (own) {
    yield own.n;
  });
  const [result, stream] = withToken(token, () => [later(args), lazy(args)]);
  args.n = 9;
  assert.deepEqual([await result, ...stream], [1, 1]);

  const echo = guard(verifier, READ, (own) => own);
  let reads = 0;
  const hidden = Object.assign(Object.create(null), { force: true });
  for (const sly of [
    {
      get n() {
        return reads++ ? 9 : 1;
      },
    },
    new Proxy({ n: 1 }, { get: (_, name) => (name === "n" ? 1 : "anything") }),
    Object.defineProperty({ n: 1, [Symbol.for("force")]: true }, "force", { value: true }),
    Object.assign(Object.create(hidden), { n: 1 }),
  ]) {
    const got = withToken(token, () => echo(sly));
    assert.deepEqual([got, got.force], [{ n: 1 }, undefined]);
  }
  const polluting = JSON.parse('{"n": 1, "__proto__": {"force": true}}');
  const got = withToken(token, () => echo(polluting));
  assert.deepEqual([Object.keys(got), got.force], [["n", "__proto__"], undefined]);
  const rich = { n: 1, on: new Date(0), at: new URL("https://a.test/"), all: [[2n]] };
  assert.deepEqual(
    withToken(token, () => echo(rich)),
    rich,
  );
  assert.throws(
    () => guard(verifier, { ...READ, params: ["n", "n"] }, () => {}),
    invalid(/repeated/),
  );
  assert.throws(() => guard(verifier, READ, (n) => n)(1), invalid(/params/));
  assert.throws(() => guard(verifier, { ...READ, path: ["p"] }, () => {}), invalid(/takes only/));
  assert.throws(() => guard(verifier, { ...READ, paths: "path" }, () => {}), invalid(/array/));
});

test("a call with more arguments than `params` names is refused", async () => {
  const { token, verifier } = world({ workspace: ["/w"] });
  const options = { ...READ, params: ["file"], paths: ["file"] };
  const read = guard(verifier, options, (...files) => files);
  const readLater = guard(verifier, options, async (...files) => files);
  await withToken(token, async () => {
    assert.deepEqual([read("/w/ok"), await readLater("/w/ok")], [["/w/ok"], ["/w/ok"]]);
    assert.throws(() => read("/w/ok", "/other/x"), invalid(/more arguments/));
    await assert.rejects(readLater("/w/ok", "/other/x"), invalid(/more arguments/));
  });
});

test("without `params`, a later argument is refused unless it is the declared context", async () => {
  const { token, verifier } = world({ workspace: ["/w"] });
  const options = { ...READ, paths: ["from"] };
  const context = new Map();
  await withToken(token, async () => {
    const args = { from: "/w/a" };
    assert.throws(() => guard(verifier, options, assert.fail)(args, "/etc"), invalid(/more arg/));
    await assert.rejects(
      guard(verifier, options, async () => {})(args, "/etc"),
      invalid(/more arg/),
    );
    const handler = guard(verifier, { ...options, context: true }, (_, extra) => extra);
    assert.equal(handler(args, context), context);
    assert.throws(() => handler(args, context, "/etc"), invalid(/more arg/));
  });
});

test("an argument under a directory cannot reach Subgrant's own files either", () => {
  const { token, verifier } = world({ args: ["Read:file under /"] });
  const read = (file) => withToken(token, () => guard(verifier, READ, () => "read")({ file }));
  assert.equal(read(folder()), "read");
  assert.throws(() => read(join(process.env.SUBGRANT_HOME, "keyring.json")), denied("workspace"));
});

test("a call that is denied anyway learns nothing about its path", () => {
  const { token, verifier } = world();
  const run = guard(verifier, { scope: "Bash", paths: ["path"] }, assert.fail);
  assert.throws(
    () => withToken(token, () => run({ path: process.env.SUBGRANT_HOME })),
    denied("scope"),
  );
});

test("a guard gives receipts for what its tool returned", async () => {
  const { token, verifier } = world();
  const lead = Holder.of(token);
  const worker = lead.spawn({ agent: "worker", scopes: ["Read"] });
  function count(args) {
    if (args.of.length === 0) throw new RangeError("nothing to count");
    return args.of[0] === "map" ? new Map() : args.of.splice(0).length;
  }
  for (const tool of [count, async (args) => count(args), (args) => sleep(1, args).then(count)]) {
    const receipts = [];
    const guarded = guard(verifier, { ...READ, tool: "count" }, tool);
    const write = guard(verifier, { scope: "Write" }, tool);
    await withToken(
      worker,
      async () => {
        assert.equal(await guarded({ of: ["a", "b"] }), 2);
        await assert.rejects(async () => guarded({ of: [] }), RangeError);
        assert.ok((await guarded({ of: ["map"] })) instanceof Map);
        await assert.rejects(async () => write({ of: ["a"] }), denied("scope"));
      },
      { receipts },
    );
    const text = worker.report({ task: "t", payload: null, receipts });
    const report = lead.verifyReport(text, { hop: worker.token.id, task: "t" });
    assert.deepEqual(
      report.receipts.map(({ outcome }) => outcome),
      ["success", "error"],
    );
    const call = { scope: "count", args: { of: ["a", "b"] } };
    report.confirm(call, 2);
    assert.throws(() => report.confirm(call, 3), { code: "unconfirmed" });
  }
});
