// A server on the official TypeScript SDK, for every revision: on stdio or, given `http`, on a
// loopback port whose URL it prints. Given `reject`, it speaks only 2026-07-28. It ends with its input.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { makeServer } from "./features.mjs";
import { sdk } from "./sdk.mjs";

const { WebStandardStreamableHTTPServerTransport, createMcpHandler, isLegacyRequest } = sdk("server");

const events = [];
const eventStore = {
  storeEvent: async (stream, message) => String(events.push({ stream, message })),
  async replayEventsAfter(last, { send }) {
    const { stream } = events[last - 1];
    for (const [index, event] of events.entries()) {
      if (index >= last && event.stream === stream) await send(String(index + 1), event.message);
    }
    return stream;
  },
};
const sessions = new Map();
const modern = createMcpHandler(makeServer);

async function answer(request) {
  if (!(await isLegacyRequest(request))) return modern.fetch(request);
  let transport = sessions.get(request.headers.get("mcp-session-id"));
  if (!transport) {
    transport = new WebStandardStreamableHTTPServerTransport({
      eventStore,
      retryInterval: 200,
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await makeServer().connect(transport);
  }
  return transport.handleRequest(request);
}

async function serve(incoming, outgoing) {
  const { method, headers, url } = incoming;
  const gone = new AbortController();
  outgoing.on("close", () => gone.abort());
  const body = method === "POST" ? Buffer.concat(await incoming.toArray()) : undefined;
  const response = await answer(new Request(`http://${headers.host}${url}`, { method, headers, body, signal: gone.signal }));
  outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
  const stream = Readable.fromWeb(response.body ?? new Blob().stream(), { signal: gone.signal });
  stream.on("error", () => {}).pipe(outgoing);
}

process.stdin.on("end", () => process.exit());
if (process.argv[2] === "http") {
  const server = createServer(serve).listen(0, "127.0.0.1", () =>
    console.log(JSON.stringify(`http://127.0.0.1:${server.address().port}/mcp`)),
  );
  process.stdin.resume();
} else {
  sdk("server/stdio").serveStdio(makeServer, { legacy: process.argv[2] });
}
