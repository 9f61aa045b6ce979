// A host on the official TypeScript SDK, 1.x or 2.x, that uses every feature it can: `node sdk_client.mjs FOLDER JOB`.
// test_judge.py makes the JOB, which is JSON. sdk_client.py is the same host in Python's SDK.
import assert from "node:assert";
import { pathToFileURL } from "node:url";

const [folder, jobText] = process.argv.slice(2);
const job = JSON.parse(jobText);
const is2 = !folder.endsWith("sdk");
const files = is2
  ? ["index.mjs", "stdio.mjs"]
  : ["client/index", "client/stdio", "client/streamableHttp", "client/sse", "types"].map((name) => `esm/${name}.js`);
const sdk = Object.assign({}, ...(await Promise.all(files.map((file) => import(pathToFileURL(`${folder}/dist/${file}`))))));

const client = new sdk.Client(
  { name: "typescript-host", version: "1" },
  {
    capabilities: { elicitation: {}, sampling: {}, roots: { listChanged: true } },
    ...(is2 && { versionNegotiation: { mode: job.mode } }),
  },
);
const handle = (method, schema, result) => client.setRequestHandler(is2 ? method : schema, async () => result);
handle("elicitation/create", sdk.ElicitRequestSchema, { action: "accept", content: { name: "Ada" } });
handle("roots/list", sdk.ListRootsRequestSchema, { roots: [{ uri: "file:///work" }] });
handle("sampling/createMessage", sdk.CreateMessageRequestSchema, {
  role: "assistant",
  model: "m",
  content: { type: "text", text: "Red." },
});

const transport = {
  stdio: () => new sdk.StdioClientTransport({ command: job.target[0], args: job.target.slice(1) }),
  streamable_http: () => new sdk.StreamableHTTPClientTransport(new URL(job.target)),
  sse: () => new sdk.SSEClientTransport(new URL(job.target)),
}[job.transport]();
await client.connect(transport);
const capabilities = client.getServerCapabilities();
const call = ([name, args], options) => client.callTool({ name, arguments: args }, ...(is2 ? [] : [undefined]), options);

let page = await client.listTools();
while (page.nextCursor) page = await client.listTools({ cursor: page.nextCursor });
await client.listResourceTemplates();
const { uri } = (await client.listResources()).resources[0];
await client.readResource({ uri });
await client.listPrompts();
const [prompt, values] = job.prompt;
await client.getPrompt({ name: prompt, arguments: values });
await client.complete({ ref: { type: "ref/prompt", name: prompt }, argument: { name: Object.keys(values)[0], value: "" } });

let subscription;
if (is2 && client.getProtocolEra() === "modern") {
  subscription = await client.listen({ toolsListChanged: true, resourceSubscriptions: [uri] });
} else {
  await client.ping();
  await client.sendRootsListChanged();
  if (capabilities.logging) await client.setLoggingLevel("info");
  if (capabilities.resources.subscribe) await client.subscribeResource({ uri });
}
for (const each of job.calls) {
  const result = await call(each, { onprogress() {} });
  assert(!result.isError, JSON.stringify(result));
}
await subscription?.close();

if (job.task && !is2 && capabilities.tasks) {
  const [name, args] = job.task;
  // The last step is an error, since the mock fails the task for an answer that does not name it.
  await Array.fromAsync(client.experimental.tasks.callToolStream({ name, arguments: args }, undefined, { task: {} }));
}
const controller = new AbortController();
await assert.rejects(call(job.slow, { signal: controller.signal, onprogress: () => controller.abort() }));
await client.listPrompts();
await transport.terminateSession?.();
await client.close();
