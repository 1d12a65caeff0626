// The official TypeScript client. Its argument says how to connect; it prints the revision, and
// then the outcome of each request that it reads.
import { createInterface } from "node:readline";
import { sdk } from "./sdk.mjs";

const { Client, StreamableHTTPClientTransport } = sdk("client");
const { StdioClientTransport } = sdk("client/stdio");

const { revision, command, url, token, root } = JSON.parse(process.argv[2]);
const client = new Client(
  { name: "test", version: "1" },
  {
    capabilities: { elicitation: { form: {} }, ...(root && { roots: { listChanged: true } }) },
    ...(revision === "auto"
      ? { versionNegotiation: { mode: "auto" } }
      : { supportedProtocolVersions: [revision] }),
  },
);
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: { username: "bo" } }));
if (root) client.setRequestHandler("roots/list", () => ({ roots: [{ uri: `file://${root}` }] }));

await client.connect(
  url
    ? new StreamableHTTPClientTransport(new URL(url), {
        requestInit: { headers: { Authorization: `Bearer ${process.env[token]}` } },
      })
    : new StdioClientTransport({ command: command[0], args: command.slice(1), env: process.env }),
);
console.log(JSON.stringify(client.getNegotiatedProtocolVersion()));

const requests = {
  tools: async () => (await client.listTools()).tools.map((tool) => tool.name),
  read: (uri) => client.readResource({ uri }),
  prompt: (name) => client.getPrompt({ name }),
  async call(name, args) {
    const progress = [];
    const onprogress = (step) => progress.push(step.progress);
    return { ...(await client.callTool({ name, arguments: args }, { onprogress })), progress };
  },
  // Gives up as soon as the tool shows that it is running.
  async cancel(name) {
    const abort = new AbortController();
    const options = { signal: abort.signal, onprogress: () => abort.abort() };
    return client.callTool({ name, arguments: {} }, options).catch(() => "cancelled");
  },
};
for await (const line of createInterface({ input: process.stdin })) {
  const [request, ...args] = JSON.parse(line);
  console.log(JSON.stringify(await requests[request](...args).catch((error) => ({ error: error.message }))));
}
await client.close();
