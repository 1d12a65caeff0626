// A server that checks nothing, keeps no client apart from another, and writes all that reaches it
// to the file `seen`. It speaks on stdio or, given a port or `tls`, on loopback; it ends with its input.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

const note = (entry) => appendFileSync("seen", `${JSON.stringify(entry)}\n`);
const say = (text) => ({ content: [{ type: "text", text }] });
const tool = (name, properties) => ({ name, inputSchema: { type: "object", properties } });
const tasks = [];
const newTask = () => tasks[tasks.push({ taskId: `task-${tasks.length}`, status: "working" }) - 1];

const tools = {
  task: () => ({ task: newTask() }),
  modern_task: () => ({ resultType: "task", ...newTask() }),
  ask: () => ({ resultType: "input_required", requestState: "halfway" }),
  large: ({ bytes }) => say("x".repeat(bytes)),
  verbatim: ({ json }) => json,
  detach: ({ text }) => say(text),
  later: () => say("secret"),
  hang: () => undefined,
  crash: () => process.exit(7),
};
const methods = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: {} }),
  "tools/call": ({ name, arguments: args }) => (tools[name] ?? (() => say(name)))(args),
  "tools/list": ({ cursor }) =>
    cursor === undefined
      ? { tools: [tool("echo"), tool("hidden")], nextCursor: "", cacheScope: "public" }
      : { tools: [tool('odd "name".x'), tool("route", { zone: { "x-mcp-header": "Region" } })] },
  "resources/list": () => ({ resources: [{ uri: "docs://a" }, { uri: "secret://b" }] }),
  "prompts/list": () => ({ prompts: [{ name: "open" }, { name: "closed" }] }),
  "tasks/list": () => ({ tasks }),
  "tasks/get": ({ taskId }) => ({ taskId, status: "completed", result: say("done") }),
  "tasks/result": () => say("done"),
};

function answer(line, headers) {
  note({ line, headers });
  const { id, method, params = {} } = JSON.parse(line);
  const result = method && id !== undefined ? (methods[method] ?? (() => ({})))(params) : undefined;
  const json = typeof result === "string" ? result : JSON.stringify(result);
  return result && `{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":${json}}`;
}

// What mentions `later` is held until the file `go` exists. Then the server speaks first.
async function held(json) {
  while (!existsSync("go")) await sleep(20);
  const notification = { method: "notifications/message", params: { data: "secret" } };
  const request = { id: "own", method: "elicitation/create", params: { message: "secret" } };
  return [JSON.stringify(notification), JSON.stringify(request), ...(json ? [json] : [])];
}

let sessions = 0;
const detached = [];
async function serve(request, response) {
  const line = Buffer.concat(await request.toArray()).toString() || "{}";
  if (line.includes('"initialize"')) response.setHeader("mcp-session-id", `session-${++sessions}`);
  if (line.includes('"crash"')) {
    response.writeHead(200, { "content-type": "text/event-stream" });
    return response.write(":\n\n", () => process.exit(7));
  }
  const json = answer(line, request.headers);
  if (line.includes('"whole"')) await held();
  else if (line.includes('"later"') || request.headers.tracestate === "later") {
    response.writeHead(200, { "content-type": "text/event-stream" }).flushHeaders();
    return response.end((await held(json)).map((message) => `data: ${message}\n\n`).join(""));
  }
  // `detach` answers only when its stream is resumed. A GET that names no event replays the first.
  if (line.includes('"detach"') || request.method === "GET") {
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (json) return response.end(`id: ${detached.push(json) - 1}\ndata: \n\n`);
    return response.end(`data: ${detached[request.headers["last-event-id"] ?? 0]}\n\n`);
  }
  response.writeHead(json ? 200 : 202, { "content-type": "application/json" }).end(json);
}

note({ environment: process.env });
const input = createInterface({ input: process.stdin }).on("close", () => process.stdout.write("", () => process.exit()));
if (process.argv[2]) {
  const isTls = process.argv[2] === "tls";
  const server = isTls ? createTlsServer({ key: readFileSync("server.key"), cert: readFileSync("server.pem") }, serve) : createServer(serve);
  server.listen(isTls ? 0 : Number(process.argv[2]), "127.0.0.1", () =>
    console.log(JSON.stringify(`${isTls ? "https" : "http"}://127.0.0.1:${server.address().port}/mcp`)),
  );
} else {
  input.on("line", async (line) => {
    const json = answer(line);
    if (json) console.log(line.includes('"later"') ? (await held(json)).join("\n") : json);
  });
}
