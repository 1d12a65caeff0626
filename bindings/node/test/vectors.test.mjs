import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Holder, Keyring, Store, SubgrantError, Verifier } from "subgrant";

import { decisionOf, PACKAGE, readJson } from "./support.mjs";

const VECTORS = join(PACKAGE, "../../tests/vectors");
const [keys, tokens, decisions, reports] = ["keys", "tokens", "decisions", "reports"].map((name) =>
  readJson(join(VECTORS, `${name}.json`)),
);
const keyring = Keyring.fromJson(readFileSync(join(VECTORS, "keyring.json"), "utf8"));
const actionOf = ({ arguments: args, ...facts }) => ({ ...facts, args });

test("key vectors", () => {
  assert.notDeepEqual(keys, {});
  for (const { kind, key_id: keyId, owner, text } of Object.values(keys)) {
    assert.equal(keyring[`${kind}Key`](owner, { keyId }).expose(), text);
  }
});

test("decision vectors", async () => {
  assert.notEqual(decisions.cases.length, 0);
  const options = { audience: decisions.audience, now: decisions.now };
  for (const { name, token, action, proof, approval, stateless, expect } of decisions.cases) {
    const verifier = stateless
      ? Verifier.stateless(keyring, options)
      : new Verifier(keyring, Store.memory(), options);
    const presented = { ...actionOf(action), proof: proof?.text, approval: approval?.text };
    // Without its undefined facts, a simple action takes the shortcut.
    const decision = await decisionOf(
      verifier,
      tokens[token].text,
      JSON.parse(JSON.stringify(presented)),
    );
    assert.deepEqual({ name, ...decision }, { name, ...decision, ...expect });
  }
});

test("report vectors", () => {
  assert.notEqual(reports.cases.length, 0);
  for (const { name, lead, lead_key: key, hop, task, report, confirm, expect } of reports.cases) {
    const holder = Holder.of(tokens[lead].text, { keys: key ? [keys[key].text] : [] });
    let outcome = "ok";
    try {
      const checked = holder.verifyReport(report.text, { hop: tokens[hop].id, task });
      if (confirm)
        checked.confirm(
          actionOf(confirm.action),
          ...(confirm.result ? [JSON.parse(confirm.result)] : []),
        );
    } catch (error) {
      assert.ok(error instanceof SubgrantError, error);
      outcome = error.code;
    }
    assert.equal(outcome, expect, name);
  }
});
