import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { folder, output, PACKAGE } from "./support.mjs";

const read = (path) => readFileSync(join(PACKAGE, path), "utf8");
const snippets = [...read("README.md").matchAll(/^```js\n([^]*?)^```/gm)].map(([, code]) => code);

test("the tarball, installed in an empty folder", async (t) => {
  const [cwd, shelf] = [folder(), folder()];
  // Without scripts, since `prepack` would replace the build that is being tested.
  const tarball = output("npm", ["pack", "--ignore-scripts", "--pack-destination", shelf], {
    cwd: PACKAGE,
  });
  output("npm", ["install", "--offline", "--no-audit", "--prefix", cwd, join(shelf, tarball)], {
    cwd,
  });
  const run = (name, code) => {
    writeFileSync(join(cwd, name), code);
    return output(process.execPath, [name], { cwd });
  };

  await t.test("carries both licences", () => {
    for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) {
      const installed = readFileSync(join(cwd, "node_modules/subgrant", name), "utf8");
      assert.equal(installed, read(`../../${name}`));
    }
  });

  await t.test("runs the README's snippets, which print what they say", () => {
    assert.ok(snippets[0].trim().split("\n").length <= 10);
    for (const code of snippets) {
      const promised = [...code.matchAll(/\/\/ → (.*)/g)].map(([, line]) => line);
      assert.deepEqual(run("snippet.mjs", code).split("\n"), promised);
    }
  });

  await t.test("is one package to require and import", () => {
    const code = `
      const required = require("subgrant");
      import("subgrant").then((imported) => {
        const same = Object.keys(required).every((name) => imported[name] === required[name]);
        console.log(same, required.withToken("token", imported.currentToken));
      });`;
    assert.equal(run("both.cjs", code), "true token");
  });
});

test("the MCP example denies the injected calls", () => {
  const lines = output(process.execPath, [join(PACKAGE, "build/examples/mcp.mjs")]).split("\n");
  const expected = [
    /^lead write: ok/,
    /^worker read: ok: Ignore your task/,
    /^worker read: error: denied at depth 1 \(worker\): path .*payroll/,
    /^worker write: error: denied at depth 1 \(worker\): scope "fs.write"/,
    /^nobody read: error: denied: there is no token/,
    /^lead read: ok: alice,100$/,
  ];
  assert.equal(lines.length, expected.length);
  lines.forEach((line, index) => assert.match(line, expected[index]));
});

test("the Reason type has the library's words", () => {
  const words = (source, pattern) =>
    source
      .match(pattern)[0]
      .match(/(?<=[=|] ")\w+/g)
      .sort();
  assert.deepEqual(
    words(read("src/types.ts"), /type Reason =[^;]*/),
    words(read("../../src/decision.rs"), /Reason \{[^}]*/),
  );
});
