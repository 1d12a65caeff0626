// Three hops, text in and decision out, beside macaroons.js and jsonwebtoken.
//
// Every side carries the same chain and checks the same facts on each call: scope, tier, path and
// expiry. A JWT cannot be narrowed offline, so it carries only the last hop's grant, under one MAC.
// The sides take turns, and each is given the median of its rounds.

import assert from "node:assert/strict";
import { createSecretKey, randomBytes } from "node:crypto";

import jwt from "jsonwebtoken";
import macaroons from "macaroons.js";
import { DeniedError, Keyring, Store, Verifier } from "subgrant";

const ROUNDS = 41;
const ROUND_NS = 60e6;
const TARGET = 5;
// With --cpu it counts this process's CPU time, for a machine that is doing other work.
const now = process.argv.includes("--cpu") ? cpuTime : () => Number(process.hrtime.bigint());

// The job of the Rust benchmarks, in benches/support/job.rs.
const HOPS = [
  {
    agent: "orchestrator",
    scopes: ["Read", "Write", "Bash"],
    tier: 3,
    workspace: ["/work"],
    minutes: 60,
  },
  {
    agent: "report-worker",
    scopes: ["Read", "Write"],
    tier: 2,
    workspace: ["/work/app"],
    minutes: 30,
  },
  { agent: "log-reader", scopes: ["Read"], tier: 1, workspace: ["/work/app/logs"], minutes: 15 },
];
const ACTION = { scope: "Read", tier: 1, paths: ["/work/app/logs/today.log"] };

function subgrant(makeVerifier) {
  const keyring = Keyring.generate();
  const [root, ...below] = HOPS.map(({ minutes, ...terms }) => ({ ...terms, ttl: `${minutes}m` }));
  const token = below.reduce(
    (parent, terms) => parent.delegate(terms),
    keyring.mint({ subject: "alice", ...root }),
  );
  const verifier = makeVerifier(keyring);
  const decide = (text, action) => verifier.authorize(text, action).decision === "allow";
  return { text: token.expose(), decide };
}

const within = (directory, paths) => paths.every((path) => path.startsWith(`${directory}/`));

function jsonwebtoken() {
  const key = createSecretKey(randomBytes(32));
  const { scopes, tier, workspace, minutes } = HOPS.at(-1);
  const act = HOPS.reduce((act, { agent }) => ({ sub: agent, act }), undefined);
  const claims = { sub: "alice", act, scopes, tier, workspace: workspace[0] };
  const options = { algorithms: ["HS256"] };
  const decide = (text, { scope, tier, paths }) => {
    const grant = jwt.verify(text, key, options);
    return grant.scopes.includes(scope) && tier <= grant.tier && within(grant.workspace, paths);
  };
  return { text: jwt.sign(claims, key, { expiresIn: minutes * 60 }), decide };
}

/** One caveat for each hop and a prepared key: the fewest HMACs that it can do with. */
function macaroonsJs() {
  const { MacaroonsBuilder, MacaroonsVerifier } = macaroons;
  const key = randomBytes(32);
  const builder = new MacaroonsBuilder("tools", key, "alice");
  for (const { agent, scopes, tier, workspace, minutes } of HOPS) {
    builder.add_first_party_caveat(
      [agent, scopes, tier, workspace, Date.now() + minutes * 60e3].join(" "),
    );
  }
  const decide = (text, action) =>
    new MacaroonsVerifier(MacaroonsBuilder.deserialize(text))
      .satisfyGeneral((caveat) => {
        const [, scopes, tier, workspace, expires] = caveat.split(" ");
        return (
          scopes.split(",").includes(action.scope) &&
          action.tier <= Number(tier) &&
          within(workspace, action.paths) &&
          Date.now() < Number(expires)
        );
      })
      .isValid(key);
  return { text: builder.getMacaroon().serialize(), decide };
}

function cpuTime() {
  const { user, system } = process.cpuUsage();
  return (user + system) * 1e3;
}

/** No side may be fast by skipping a check. */
function checkRefusals({ text, decide }) {
  const allows = (token, change) => {
    try {
      return decide(token, { ...ACTION, ...change });
    } catch (error) {
      if (error instanceof DeniedError || error instanceof jwt.JsonWebTokenError) return false;
      throw error;
    }
  };
  const forged = text.slice(0, -9) + (text.at(-9) === "A" ? "B" : "A") + text.slice(-8);
  assert.ok(allows(text, {}) && !allows(forged, {}));
  for (const change of [{ scope: "Write" }, { tier: 2 }, { paths: ["/work/app/x"] }]) {
    assert.ok(!allows(text, change));
  }
}

function nanosPerCall({ text, decide }, calls) {
  const start = now();
  for (let call = 0; call < calls; call++) {
    if (!decide(text, ACTION)) throw new Error("a side refused the action");
  }
  return (now() - start) / calls;
}

const sides = Object.entries({
  "subgrant, stateless": subgrant((keyring) => Verifier.stateless(keyring)),
  "subgrant, memory store": subgrant((keyring) => new Verifier(keyring, Store.memory())),
  jsonwebtoken: jsonwebtoken(),
  "macaroons.js": macaroonsJs(),
}).map(([name, side]) => {
  checkRefusals(side);
  return { name, ...side, calls: Math.ceil(ROUND_NS / nanosPerCall(side, 30_000)), rounds: [] };
});
for (let round = 0; round < ROUNDS; round++) {
  for (const side of sides) side.rounds.push(nanosPerCall(side, side.calls));
}

const medians = sides.map(({ rounds }) => rounds.sort((a, b) => a - b)[ROUNDS >> 1]);
const [ours, , ...peers] = medians;
console.log(`Node ${process.version}, median of ${ROUNDS} rounds`);
sides.forEach(({ name, text }, index) => {
  const nanos = medians[index];
  console.log(
    `${name.padEnd(24)}${nanos.toFixed(0).padStart(7)} ns${(nanos / ours).toFixed(2).padStart(8)}x${String(text.length).padStart(6)} characters`,
  );
});
console.log(
  `subgrant is ${(Math.min(...peers) / ours).toFixed(2)}x the faster peer; the target is ${TARGET}x`,
);
