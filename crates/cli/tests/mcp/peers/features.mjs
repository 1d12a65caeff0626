// What the test server offers: the fixtures that the conformance suite asks for, and a few more.
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { sdk } from "./sdk.mjs";

const { McpServer, ResourceTemplate, fromJsonSchema, inputRequired, acceptedContent } = sdk("server");

const text = (text) => ({ type: "text", text });
const say = (words) => ({ content: [text(words)] });
const image = { type: "image", mimeType: "image/png", data: "iVBORw0KGgo=" };
const audio = { type: "audio", mimeType: "audio/wav", data: "UklGRg==" };
const embed = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "embedded" } });
const object = (properties) => ({ type: "object", properties });
const string = { type: "string" };
const titled = (names) => names.map((name) => ({ const: name, title: name.toUpperCase() }));

const progress = ({ mcpReq }, progress) =>
  mcpReq.notify({
    method: "notifications/progress",
    params: { progressToken: mcpReq._meta?.progressToken, progress, total: 100 },
  });

const elicit = (properties) => async (_, { mcpReq }) => {
  const params = { message: "Who?", requestedSchema: object(properties) };
  return say(JSON.stringify(await mcpReq.send({ method: "elicitation/create", params })));
};

const tools = {
  test_simple_text: () => say("simple"),
  test_image_content: () => ({ content: [image] }),
  test_audio_content: () => ({ content: [audio] }),
  test_embedded_resource: () => ({ content: [embed("test://embedded-resource")] }),
  test_multiple_content_types: () => ({ content: [text("mixed"), image, embed("test://mixed")] }),
  test_error_handling: () => ({ ...say("failed"), isError: true }),
  test_elicitation: elicit({ username: string, email: string }),
  test_elicitation_sep1034_defaults: elicit({
    name: { ...string, default: "John Doe" },
    age: { type: "integer", default: 30 },
    score: { type: "number", default: 95.5 },
    status: { ...string, enum: ["active", "inactive", "pending"], default: "active" },
    verified: { type: "boolean", default: true },
  }),
  test_elicitation_sep1330_enums: elicit({
    untitledSingle: { ...string, enum: ["option1", "option2"] },
    titledSingle: { ...string, oneOf: titled(["value1", "value2"]) },
    legacyEnum: { ...string, enum: ["opt1", "opt2"], enumNames: ["One", "Two"] },
    untitledMulti: { type: "array", items: { ...string, enum: ["option1", "option2"] } },
    titledMulti: { type: "array", items: { anyOf: titled(["value1", "value2"]) } },
  }),
  async test_sampling({ prompt }, { mcpReq }) {
    const params = { messages: [{ role: "user", content: text(prompt) }], maxTokens: 100 };
    return say((await mcpReq.send({ method: "sampling/createMessage", params })).content.text);
  },
  async test_tool_with_logging(_, { mcpReq }) {
    for (const data of ["started", "working", "done"]) {
      await mcpReq.notify({ method: "notifications/message", params: { level: "info", data } });
      await sleep(50);
    }
    return say("logged");
  },
  async test_tool_with_progress(_, context) {
    for (const step of [0, 50, 100]) {
      await progress(context, step);
      await sleep(50);
    }
    return say("finished");
  },
  // Closes its stream, so that the client must resume it to get the answer.
  async test_reconnection(_, { http }) {
    http?.closeSSE?.();
    await sleep(100);
    return say("resumed");
  },
  // Never answers, so progress that arrives was streamed.
  async hang(_, context) {
    context.mcpReq.signal.onabort = () => appendFileSync("cancelled", "hang\n");
    await progress(context, 1);
    return new Promise(() => {});
  },
  greet(_, { mcpReq }) {
    const who = acceptedContent(mcpReq.inputResponses, "who");
    if (who) return say(`hello ${who.username}`);
    const question = inputRequired.elicit({ message: "Who?", requestedSchema: object({ username: string }) });
    return inputRequired({ inputRequests: { who: question }, requestState: "asked" });
  },
  locate: ({ region }) => say(`in ${region}`),
};
const schemas = { locate: object({ region: { ...string, "x-mcp-header": "Region" } }) };

const prompts = {
  test_simple_prompt: () => [text("simple")],
  test_prompt_with_arguments: ({ arg1, arg2 }) => [text(`${arg1} ${arg2}`)],
  test_prompt_with_embedded_resource: ({ resourceUri }) => [embed(resourceUri)],
  test_prompt_with_image: () => [image],
};

export function makeServer() {
  const capabilities = { logging: {}, completions: {}, resources: { subscribe: true } };
  const server = new McpServer({ name: "fixture", version: "1" }, { capabilities });
  for (const [name, run] of Object.entries(tools)) {
    server.registerTool(name, { description: name, inputSchema: fromJsonSchema(schemas[name] ?? object({})) }, run);
  }
  for (const [name, make] of Object.entries(prompts)) {
    server.registerPrompt(name, { description: name, argsSchema: fromJsonSchema(object({})) }, (args) => ({
      messages: make(args).map((content) => ({ role: "user", content })),
    }));
  }
  const resource = (name, uri, body) =>
    server.registerResource(name, uri, { description: name }, ({ href }) => ({
      contents: [{ uri: href, mimeType: "text/plain", ...body }],
    }));
  resource("text", "test://static-text", { text: "static" });
  resource("binary", "test://static-binary", { blob: image.data });
  resource("template", new ResourceTemplate("test://template/{id}/data", {}), { text: "123" });
  server.server.setRequestHandler("resources/subscribe", () => ({}));
  server.server.setRequestHandler("resources/unsubscribe", () => ({}));
  server.server.setRequestHandler("completion/complete", () => ({ completion: { values: ["paris"] } }));
  return server;
}
