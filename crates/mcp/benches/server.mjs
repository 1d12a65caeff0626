// A server that does next to nothing, with as many tools as its argument says. It speaks on stdio
// and, given `http` too, on a loopback port whose URL it prints. It ends with its input.
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const properties = Object.fromEntries(["path", "query", "limit"].map((name) => [name, { type: "string" }]));
const tool = (_, n) => ({ name: `t${n}`, description: "Does a thing. ".repeat(20), inputSchema: { properties } });
const tools = Array.from({ length: Number(process.argv[2]) }, tool);

function answer(text) {
  const { id, method } = JSON.parse(text);
  return JSON.stringify({ jsonrpc: "2.0", id, result: method === "tools/list" ? { tools } : { content: [] } });
}

createInterface({ input: process.stdin })
  .on("line", (line) => console.log(answer(line)))
  .on("close", () => process.exit());
if (process.argv[3] === "http") {
  const server = createServer(async (request, response) =>
    response.setHeader("content-type", "application/json").end(answer(Buffer.concat(await request.toArray()))),
  ).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}/mcp`));
}
