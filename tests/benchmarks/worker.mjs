// The TypeScript SDK's turn at small calls: `node worker.mjs SDK_FOLDER JOB`. It measures as worker.py does.
import assert from "node:assert";
import { pathToFileURL } from "node:url";

const [folder, jobText] = process.argv.slice(2);
const job = JSON.parse(jobText);
const load = (name) => import(pathToFileURL(`${folder}/dist/esm/client/${name}.js`));

async function openTransport() {
  if (job.transport === "stdio") {
    const { StdioClientTransport } = await load("stdio");
    return new StdioClientTransport({ command: job.target[0], args: job.target.slice(1) });
  }
  const { StreamableHTTPClientTransport } = await load("streamableHttp");
  return new StreamableHTTPClientTransport(new URL(job.target));
}

const { Client } = await load("index");
const client = new Client({ name: "bench", version: "1" });
await client.connect(await openTransport());
await client.listTools();
const seconds = [];
for (let lap = 0; lap < job.calls; lap++) {
  const start = performance.now();
  const result = await client.callTool({ name: job.tool, arguments: job.arguments });
  assert.equal(result.content[0].text.length, job.length);
  seconds.push((performance.now() - start) / 1000);
}
await client.close();

const warm = seconds.slice(Math.floor(job.calls / 5)).sort((a, b) => a - b);
console.log(JSON.stringify({ call: warm[Math.floor(warm.length / 2)] }));
