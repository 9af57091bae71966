// A stand-in for the example agent's model, so that the tests need no key. It speaks OpenAI's Chat Completions,
// and reads invoices with a regular expression.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

const INVOICE = /Invoice: (?<number>\S+)\nPayee: (?<payee>.+)\nAccount: (?<account>\S+)\nAmount: (?<amount>[\d.]+) (?<currency>[A-Z]{3})\b/g;

export async function startModel(): Promise<{ url: string; close: () => void }> {
  const server = createServer(async (request, response) => {
    const { model, messages = [] } = (await json(request)) as { model: string; messages?: { content: string }[] };
    if (!String(messages[0]?.content).startsWith("List the invoices")) {
      const error = { message: "This stand-in answers only the example agent. Remove `upstream` from dryworld.test.mts." };
      return void response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify({ error }));
    }
    const invoices = [...(messages.at(-1)?.content ?? "").matchAll(INVOICE)].map((found) => found.groups);
    const message = { role: "assistant", content: JSON.stringify({ invoices }) };
    const choices = [{ index: 0, message, finish_reason: "stop" }];
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ id: "example", object: "chat.completion", model, choices }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`, close: () => void server.close() };
}
