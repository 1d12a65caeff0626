// A server that checks nothing, keeps no client apart from another, and writes all that reaches it
// to the file `seen`. It speaks on stdio or, given a port, on loopback; it ends with its input.
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { createInterface } from "node:readline";

const note = (entry) => appendFileSync("seen", `${JSON.stringify(entry)}\n`);
const say = (text) => ({ content: [{ type: "text", text }] });
const tool = (name) => ({ name, inputSchema: { type: "object" } });
const tasks = [];
const newTask = () => tasks[tasks.push({ taskId: `task-${tasks.length}`, status: "working" }) - 1];

const tools = {
  task: () => ({ task: newTask() }),
  modern_task: () => ({ resultType: "task", ...newTask() }),
  ask: () => ({ resultType: "input_required", requestState: "halfway" }),
  large: ({ bytes }) => say("x".repeat(bytes)),
  verbatim: ({ json }) => json,
  detach: ({ text }) => say(text),
  hang: () => undefined,
  crash: () => process.exit(7),
};
const methods = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: {} }),
  "tools/call": ({ name, arguments: args }) => (tools[name] ?? (() => say(name)))(args),
  "tools/list": ({ cursor }) =>
    cursor === undefined
      ? { tools: [tool("echo"), tool("hidden")], nextCursor: "", cacheScope: "public" }
      : cursor === "marked"
        ? { tools: [{ name: "route", inputSchema: { properties: { zone: { "x-mcp-header": "Region" } } } }] }
        : { tools: [tool('odd "name".x')] },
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

let sessions = 0;
const detached = [];
async function serve(request, response) {
  const line = Buffer.concat(await request.toArray()).toString() || "{}";
  if (line.includes('"initialize"')) response.setHeader("mcp-session-id", `session-${++sessions}`);
  if (line.includes('"crash"')) {
    response.writeHead(200, { "content-type": "text/event-stream" });
    return response.write(":\n\n", () => process.exit(7));
  }
  if (line.includes("toolsListChanged")) {
    response.writeHead(200, { "content-type": "text/event-stream" });
    return setInterval(() => response.write('data: {"method":"notifications/tools/list_changed"}\n\n'), 100);
  }
  const json = answer(line, request.headers);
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
  const server = createServer(serve).listen(Number(process.argv[2]), "127.0.0.1", () =>
    console.log(JSON.stringify(`http://127.0.0.1:${server.address().port}/mcp`)),
  );
} else {
  input.on("line", (line) => {
    const json = answer(line);
    if (json) console.log(json);
  });
}
