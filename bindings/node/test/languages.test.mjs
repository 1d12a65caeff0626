import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";

import { Holder, Home, Token } from "subgrant";

import { cli, decisionOf, denied, output, PACKAGE, READ } from "./support.mjs";

const python = (code, input) =>
  output(
    join(PACKAGE, "../python/.venv/bin/python"),
    ["-c", `import sys\nfrom subgrant import *\n${code}`],
    { input },
  );

/** What the command line, Python and Node say, in that order, each on the shared store. */
async function reasons(token, scope) {
  let json;
  try {
    json = cli(`check --scope ${scope} --json`, token);
  } catch (error) {
    assert.equal(error.status, 1, error.stderr);
    json = error.stdout;
  }
  const check = `d = Home().verifier().authorize(sys.stdin.read(), "${scope}")\nprint("allow" if d.allowed else d.reason)`;
  const inPython = python(check, token);
  const inNode = await decisionOf((await Home.open()).verifier(), token, { scope });
  return [JSON.parse(json).reason ?? "allow", inPython, inNode.reason ?? "allow"];
}

test("minted by the command line, narrowed in Python and in Node, verified in all three", async () => {
  const root = cli(
    "mint --subject alice --agent lead --scope Read --scope Write --scope Bash --ttl 1h --steps 4",
  );
  const child = python(
    'print(Token(sys.stdin.read()).delegate(agent="python", scopes=["Read", "Write"]).expose())',
    root,
  );
  const token = Token.parse(child).delegate({ agent: "node", scopes: ["Read"] });
  const text = token.expose();

  const hops = ({ hops }) => hops.map(({ id, agent }) => [id, agent]);
  assert.deepEqual(hops(JSON.parse(cli("inspect --json", text))), hops(token.inspect()));
  assert.deepEqual(await reasons(text, "Read"), ["allow", "allow", "allow"]);
  assert.deepEqual(await reasons(text, "Write"), ["scope", "scope", "scope"]);
  assert.deepEqual(await reasons(child, "Bash"), ["scope", "scope", "scope"]);
  // They count on one store, so only one step is left.
  assert.deepEqual(await reasons(text, "Read"), ["allow", "steps", "steps"]);
});

test("the command line's keys, revocations and retirements reach a running verifier", async () => {
  const home = await Home.open();
  const verifier = home.verifier();
  const token = home.keyring.mint({
    subject: "alice",
    agent: "lead",
    scopes: ["Read"],
    ttl: "1h",
    bound: true,
  });
  const lead = Holder.of(token, { keys: [cli("key agent lead")] });
  assert.match(cli(`check --scope Read --proof ${lead.prove(READ)}`, token.expose()), /allow/);

  const worker = lead.spawn({ agent: "lead/worker" });
  verifier.authorize(worker, READ);
  cli(`revoke ${worker.token.id}`);
  assert.throws(() => verifier.authorize(worker, READ), denied("revoked"));

  cli("key rotate");
  verifier.authorize(lead, READ);
  cli(`key retire ${token.keyId}`);
  assert.throws(() => verifier.authorize(lead, READ), denied("unknown_key"));
});
