// Lends TencentDB's TypeScript client to the tests. The first line out names each client's methods;
// after that, a line in is a chain of calls on a new client, and a line out is how it ended.
import { createInterface } from "node:readline";

const sdk = await import(process.argv[2]);
const say = (value) => console.log(JSON.stringify(value));

function build({ name, config, ownTransport }) {
  if (!ownTransport) return new sdk[name](config);
  return new sdk[name](new sdk.HttpTransport({ ...config, rejectUnauthorized: true }), config);
}

const clients = Object.keys(sdk).filter((name) => name.endsWith("Client"));
say(Object.fromEntries(clients.map((n) => [n, Object.getOwnPropertyNames(sdk[n].prototype)])));

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  try {
    let value = build(request);
    for (const [method, args] of request.calls) value = await value[method](...args);
    say({ value });
  } catch (error) {
    if (!(error instanceof sdk.TDAMError)) say({ crash: error.stack });
    else say({ error: [error.code, error.message, error.requestId, error.details] });
  }
}
