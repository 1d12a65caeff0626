// What the benchmarks share: the binary, a home for it, and the least that a client can do.
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { resolve } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const inRepository = (path) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
export const binary = resolve(process.argv[2] ?? inRepository("target/release/subgrant"));
export const root = realpathSync(mkdtempSync(`${tmpdir()}/subgrant-`));
export const env = { PATH: process.env.PATH, SUBGRANT_HOME: `${root}/home` };

const children = [];
process.on("exit", () => {
  children.forEach((child) => child.kill());
  rmSync(root, { recursive: true, maxRetries: 3 });
});

export const subgrant = (words, input, ...more) =>
  execFileSync(binary, [...words.split(" "), ...more], { env, input, stdio: "pipe" }).toString().trim();

export const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

export const request = (id, method, params) => `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`;

// Starts a program that lives no longer than the benchmark, and reads the lines of one of its outputs.
export function start([command, ...args], output, variables) {
  const stdio = ["pipe", ...["stdout", "stderr"].map((name) => (name === output ? "pipe" : "ignore"))];
  const child = spawn(command, args, { env: { ...env, ...variables }, stdio });
  children.push(child);
  const lines = createInterface({ input: child[output] })[Symbol.asyncIterator]();
  return { child, line: async () => (await lines.next()).value };
}

// A client whose own time hides none of the proxy's.
export function overStdio(command, variables) {
  const { child, line } = start(command, "stdout", variables);
  let id = 0;
  const ask = async (method, params) => {
    child.stdin.write(request(++id, method, params));
    return JSON.parse(await line());
  };
  return { child, ask };
}
