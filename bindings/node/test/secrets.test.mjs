import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";

import {
  AgentKey,
  ApproverKey,
  guard,
  Holder,
  Keyring,
  Pending,
  Store,
  Token,
  Verifier,
  withToken,
} from "subgrant";

import { folder, READ, world } from "./support.mjs";

const { keyring, token, verifier, store } = world();
const [agentKey, approverKey] = [keyring.agentKey("lead"), keyring.approverKey("alice")];
const holder = Holder.of(token, { keys: [agentKey] });
const worker = holder.spawn({ agent: "worker" });
const [text, hop] = [token.expose(), worker.token.id];
const report = worker.report({ task: "t", payload: 1 });
const [rootKey] = keyring.exposeJson().match(/[\w-]{40,}/);
const credentials = [text, agentKey.expose(), approverKey.expose()];
const secrets = [...credentials.map((secret) => secret.slice(-30, -6)), rootKey.slice(-30, -6)];

function assertHidden(value, where, customInspect = false) {
  const deep = { showHidden: true, getters: true, customInspect, depth: 9 };
  const shown = [inspect(value), inspect(value, deep), String(value), JSON.stringify(value)].join();
  assert.ok(!secrets.some((secret) => shown.includes(secret)), where);
}

test("no object shows its secret", () => {
  const allowed = verifier.authorize(text, READ);
  const promise = withToken(text, () => Promise.resolve());
  for (const value of [
    keyring,
    token,
    verifier,
    store,
    agentKey,
    approverKey,
    holder,
    allowed,
    promise,
  ]) {
    assertHidden(value, value.constructor.name);
    assertHidden({ ...value }, value.constructor.name);
  }
  assert.match(inspect(token), /^Token \{[^]*agent: 'lead'/);
});

const TERMS = {
  agent: "w",
  purpose: "p",
  scopes: ["Read"],
  tier: 1,
  ttl: "1m",
  expires: undefined,
  audience: ["a"],
  workspace: ["/w"],
  exclude: ["/w/x"],
  classes: { pii: 1 },
  args: ["Read:n 1..2"],
  steps: 1,
  budget: 1,
  rate: "1/1m",
  approve: ["Read"],
  custom: { region: "eu" },
  clamp: false,
};
const ACTION = {
  ...READ,
  tool: "t",
  tier: 1,
  paths: ["/w"],
  resolvePaths: true,
  classes: { pii: 1 },
  args: { n: 1 },
  logArgs: ["n"],
  cost: 1,
  caller: "lead",
  proof: undefined,
  approval: undefined,
  at: undefined,
};
const OPTIONS = { audience: "a", requireBound: false, protect: ["/w"], now: undefined };
const narrow = token.delegate({ agent: "w", workspace: ["/x"], args: ["Read:n =2"] });
const then = { allow: (allowed) => allowed, deny: (denial) => denial };
const guarded = (options, args) => withToken(text, () => guard(verifier, options, () => 1)(args));

/** Each is a receiver, a method and arguments that it takes. */
const CALLS = [
  [Token, "parse", text],
  [AgentKey, "parse", agentKey.expose()],
  [ApproverKey, "parse", approverKey.expose()],
  [Keyring, "fromJson", keyring.exposeJson()],
  [Keyring, "load", "missing.json"],
  [keyring, "mint", { subject: "alice", ...TERMS }],
  [keyring, "retire", "00000000"],
  [keyring, "agentKey", "lead", { keyId: token.keyId }],
  [keyring, "approverKey", "alice", { keyId: token.keyId }],
  [agentKey, "derive", "lead/w"],
  [approverKey, "approve", Pending.of(token, READ)],
  [token, "delegate", TERMS],
  [Holder, "of", text, { keys: [agentKey] }],
  [holder, "agentKey", "lead/w"],
  [holder, "spawn", TERMS],
  [holder, "prove", ACTION, { audience: "a" }],
  [holder, "proveRevocation", hop],
  [worker, "report", { task: "t", payload: 1, receipts: ["r"] }],
  [holder, "verifyReport", report, { hop, task: "t", shape: Number }],
  [holder.verifyReport(report, { hop, task: "t" }), "confirm", ACTION, 1],
  [Verifier, "stateless", keyring, OPTIONS],
  [verifier, "authorize", text, ACTION],
  [verifier, "decide", narrow, ACTION, then],
  [verifier, "admit", text, ACTION, (admitted) => admitted],
  [verifier, "verify", text],
  [verifier, "offers", text, ACTION],
  [verifier, "subagent", text, TERMS],
  [verifier, "usage", text],
  [verifier, "charge", text, 1],
  [verifier, "revoke", text, hop, { proof: undefined }],
  [verifier, "receipt", text, ACTION, { result: 1, outcome: "success" }],
  [verifier, "verifyReport", text, report, { hop, task: "t" }],
  [Store, "open", "memory:", { timeout: "1s", rowsPerRoot: 9 }],
  [store, "revoke", hop],
  [store, "revokeSubject", "bob", { before: undefined }],
  [store, "register", "other", { tier: 1, scopes: ["Read"] }],
  [store, "suspend", "other"],
  [store, "reject", Pending.of(token, READ)],
  [store, "accept", Pending.of(token, READ), approverKey],
  [{ guarded }, "guarded", { ...READ, paths: ["path"], cost: 1 }, { path: "/w" }],
  [{ create: (given) => new Token(given) }, "create", text],
];

/** `value` with `secret` in the place of each part of it in turn, and as each kind of key. */
function* misplace(secret, value) {
  yield secret;
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries())
      for (const wrong of misplace(secret, item)) yield value.with(index, wrong);
  } else if (value?.constructor === Object) {
    if (typeof secret === "string") yield { ...value, [secret]: 1 };
    for (const [name, item] of Object.entries(value))
      for (const wrong of misplace(secret, item)) yield { ...value, [name]: wrong };
  }
}

test("a token or key in the wrong place shows in no result and no error", async () => {
  process.chdir(folder());
  const forms = credentials.flatMap((secret) => [
    secret,
    secret.slice(0, -3),
    `${secret}\ud800`,
    { secret },
  ]);
  let refusals = 0;
  for (const [receiver, method, ...good] of CALLS) {
    for (const secret of [...forms, keyring.exposeJson(), keyring.exposeJson().slice(0, -3)]) {
      for (const [position, parameters] of [...misplace(secret, good)].slice(1).entries()) {
        let outcome;
        try {
          outcome = await receiver[method](...parameters);
        } catch (error) {
          outcome = error;
          refusals++;
        }
        assertHidden(outcome, `${method}, place ${position}: ${inspect(outcome)}`, true);
      }
    }
  }
  assert.ok(refusals > 1000);
});
