import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Keyring, Token, Verifier } from "subgrant";

import { denied, folder, invalid, READ, world } from "./support.mjs";

test("every term reaches the token and reads back", () => {
  const terms = {
    scopes: ["Read", "crm.*"],
    tier: 2,
    notBefore: new Date("2030-01-01T00:00:00Z"),
    expires: new Date("2030-01-02T00:00:00Z"),
    audience: ["tools"],
    workspace: ["/w"],
    exclude: ["/w/secret"],
    classes: { personal_data: 1 },
    args: ["Read:n 1..5"],
    maxDepth: 3,
    steps: 9,
    budget: "1.25",
    rate: "20/1m",
    escalateAt: 2,
    approve: ["crm.delete"],
    bound: true,
  };
  const issuedAt = new Date("2029-12-31T23:00:00Z");
  const keyring = Keyring.generate();
  const minted = keyring.mint({
    ...terms,
    subject: "alice",
    agent: "lead",
    purpose: "sell",
    custom: { region: ["eu"] },
    issuedAt,
  });
  const token = Token.parse(`Bearer ${minted.expose()}\r\n`);
  const caveats = { ...terms, custom: ['region=["eu"]'] };
  assert.deepEqual(token.inspect(), {
    verified: false,
    keyId: keyring.keys()[0].id,
    subject: "alice",
    effective: caveats,
    hops: [{ id: minted.id, depth: 0, agent: "lead", purpose: "sell", issued: issuedAt, caveats }],
  });
  assert.deepEqual(
    [token.subject, token.agent, token.depth, token.bound, token.expires],
    ["alice", "lead", 0, true, terms.expires],
  );
});

test("a wider child is refused, or clamped on request", () => {
  const { token } = world();
  const terms = { agent: "worker", scopes: ["Read", "Bash"] };
  assert.throws(() => token.delegate(terms), {
    name: "WiderError",
    dimension: "scope",
    asked: /Bash/,
    limit: "Read, Write",
  });
  assert.deepEqual(token.delegate({ ...terms, clamp: true }).effective().scopes, ["Read"]);
});

test("a bare string is never taken for a list", async () => {
  const { token, store, verifier } = world();
  for (const option of ["scopes", "audience", "workspace", "exclude", "args", "approve"]) {
    assert.throws(
      () => token.delegate({ agent: "w", [option]: "Read" }),
      invalid(new RegExp(`option ${option}: .*expected a sequence$`)),
    );
  }
  assert.throws(() => verifier.authorize(token, { ...READ, paths: "/" }), invalid(/paths/));
  await assert.rejects(verifier.subagent(token, { agent: "w", tools: "Read" }), invalid(/tools/));
  await assert.rejects(store.register("w", { scopes: "Read" }), invalid(/scopes/));
});

test("a term that would be dropped or bent is refused", () => {
  const { token, keyring } = world();
  const wrong = [
    [{ scope: ["Read"] }, /unknown field `scope`/],
    [{ steps: NaN }, /NaN/],
    [{ steps: Infinity }, /Infinity/],
    [{ steps: -1 }, /steps/],
    [{ steps: null }, /null/],
    [{ tier: 256 }, /tier/],
    [{ tier: 1.5 }, /tier/],
    [{ budget: 0.1 + 0.2 }, /six decimal places/],
    [{ budget: -2 }, /negative/],
    [{ ttl: 30 }, /ttl/],
    [{ ttl: "30" }, /duration/],
    [{ expires: new Date(NaN) }, /valid Date/],
    [{ classes: new Map([["pii", 1]]) }, /not a plain one/],
    [{ scopes: new Set(["Read"]) }, /not a plain one/],
    [{ purpose: "x".repeat(513) }, /purpose/],
  ];
  for (const [terms, message] of wrong)
    assert.throws(() => token.delegate({ agent: "w", ...terms }), invalid(message));
  assert.throws(
    () => token.delegate(Object.create({ agent: "w", steps: 1 })),
    invalid(/plain object/),
  );
  assert.throws(() => token.delegate({}), invalid(/agent/));
  assert.throws(() => keyring.mint({ subject: "a", agent: "b", ttl: "1m" }), invalid(/scopes/));
  assert.throws(() => keyring.mint({ subject: "a", agent: "b", scopes: ["x"] }), invalid(/expiry/));
});

test("zero and empty are limits", () => {
  const { token, verifier } = world();
  for (const [terms, reason] of [
    [{ steps: 0 }, "steps"],
    [{ steps: 0n }, "steps"],
    [{ budget: 0 }, "budget"],
    [{ tier: 0 }, "tier"],
    [{ scopes: [] }, "scope"],
    [{ workspace: [] }, "workspace"],
  ]) {
    const child = token.delegate({ agent: "w", ...terms });
    assert.throws(
      () => verifier.authorize(child, { ...READ, tier: 1, cost: 1, paths: ["/w"] }),
      denied(reason),
    );
  }
});

test("a grant's directories are real paths", () => {
  const [real, link] = [folder(), join(folder(), "link")];
  symlinkSync(real, link);
  assert.deepEqual(world({ workspace: [link] }).token.effective().workspace, [real]);
});

test("rotation keeps old tokens, and retirement ends them", () => {
  const { keyring, token, verifier } = world();
  const copy = Keyring.fromJson(keyring.exposeJson());
  const current = keyring.rotate();
  verifier.authorize(token, READ);
  keyring.retire(token.keyId);
  assert.deepEqual(
    keyring.keys().map(({ id, status }) => [id, status]),
    [
      [token.keyId, "retired"],
      [current, "current"],
    ],
  );
  assert.throws(() => verifier.authorize(token, READ), denied("unknown_key"));
  assert.equal(Verifier.stateless(copy).verify(token).id, token.id);
});

test("a keyring in a file shares its changes", () => {
  const path = join(folder(), "keys.json");
  assert.throws(() => Keyring.load(path), { code: "io", message: /keys\.json/ });
  const keyring = Keyring.load(path, { create: true });
  const verifier = Verifier.stateless(Keyring.load(path));
  const token = keyring.mint({ subject: "alice", agent: "lead", scopes: ["Read"], ttl: "1h" });
  verifier.authorize(token, READ);
  keyring.rotate();
  keyring.retire(token.keyId);
  assert.throws(() => verifier.authorize(token, READ), denied("unknown_key"));
});
