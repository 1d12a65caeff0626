import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { Keyring, Store, Verifier } from "subgrant";

export const PACKAGE = fileURLToPath(new URL("..", import.meta.url));

const scratch = realpathSync(mkdtempSync(join(tmpdir(), "subgrant-node-")));
process.on("exit", () => rmSync(scratch, { recursive: true }));

/** An empty folder outside the checkout. */
export const folder = () => mkdtempSync(join(scratch, "t"));

// No test may touch the real home.
process.env.SUBGRANT_HOME = folder();
delete process.env.SUBGRANT_STORE;

/** A keyring, a verifier on a store, and a root token with these terms. */
export function world(terms = {}, { store = Store.memory(), ...options } = {}) {
  const keyring = Keyring.generate();
  const token = keyring.mint({
    subject: "alice",
    agent: "lead",
    scopes: ["Read", "Write"],
    ttl: "1h",
    ...terms,
  });
  return { keyring, store, token, verifier: new Verifier(keyring, store, options) };
}

export const READ = { scope: "Read" };
export const denied = (reason, more) => ({ name: "DeniedError", reason, ...more });
export const invalid = (message) => ({ name: "SubgrantError", code: "invalid", message });

/** The decision's JSON, whichever way it went. */
export function decisionOf(verifier, token, action) {
  return verifier.decide(token, action, {
    allow: (allowed) => ({ ...allowed.toJSON(), reason: null }),
    deny: (denial) => denial,
  });
}

/** Runs a program to its end, and gives what it printed. It throws on any status but 0. */
export function output(program, args, options) {
  return execFileSync(program, args, {
    encoding: "utf8",
    stdio: "pipe",
    timeout: 120_000,
    ...options,
  }).trim();
}

export function cli(line, input = "") {
  assert.ok(process.env.SUBGRANT_BIN, "run the tests with scripts/test");
  return output(process.env.SUBGRANT_BIN, line.split(" "), { input });
}

export const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** Starts a Redis server on loopback for as long as the test lasts. */
export async function redis(t) {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");

  const args = [
    "--bind",
    "127.0.0.1",
    "--port",
    `${port}`,
    "--requirepass",
    "hunter2",
    "--appendonly",
    "yes",
  ];
  const server = spawn("redis-server", args, { cwd: folder(), timeout: 120_000 });
  t.after(() => server.kill("SIGKILL"));
  await new Promise((resolve, reject) => {
    server.on("error", reject).on("exit", () => reject(new Error("redis-server did not start")));
    server.stdout.on("data", (line) => line.includes("Ready to accept") && resolve());
  });
  return { url: `redis://:hunter2@127.0.0.1:${port}`, server };
}
