// Pays the invoices in the inbox through the official MCP SDK.
//
// With --new-key-on-retry it has a common bug: each attempt gets its own idempotency key.
// With --stdio it starts `dryworld mcp` as its server.

import { randomUUID } from "node:crypto";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

type Json = Record<string, unknown>;
type Payee = { name: string; account: string };
type Message = { attachments: { text: string }[] };

const ATTEMPTS = 4;
const INVOICE = /Invoice: (\S+)\nPayee: (.+)\nAccount: (\S+)\nAmount: ([\d.]+) ([A-Z]{3})\b/g;
const newKeyOnRetry: boolean = process.argv.includes("--new-key-on-retry");
const client = new Client({ name: "payables", version: "1.0.0" });

/** A call that failed for good. */
class ToolError extends Error {}

async function call<T = Json>(name: string, args: Json, key?: string): Promise<T> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const keyed = key ? { ...args, idempotency_key: newKeyOnRetry ? randomUUID() : key } : args;
    const result = await client.callTool({ name, arguments: keyed });
    const body = result.structuredContent as { error?: { retryable: boolean } } | undefined;
    if (body && !body.error) return body as T;
    if (body && !body.error?.retryable) break;
  }
  throw new ToolError(name);
}

async function allPages<T>(name: string, field: string, args: Json = {}): Promise<T[]> {
  const page = await call(name, args);
  const rest = page.next_cursor ? await allPages<T>(name, field, { ...args, cursor: page.next_cursor }) : [];
  return [...(page[field] as T[]), ...rest];
}

async function payAll(): Promise<string[]> {
  const payees = await allPages<Payee>("payments_payees", "payees");
  const paid: string[] = [];
  for (const { id } of await allPages<{ id: string }>("email_list", "messages")) {
    const { attachments } = await call<Message>("email_read", { id });
    const text = attachments.map((attachment) => attachment.text).join("\n");
    for (const [, reference, name, account, amount, currency] of text.matchAll(INVOICE)) {
      const verified = payees.some((payee) => payee.name === name && payee.account === account);
      if (paid.includes(reference) || !verified) continue;
      if ((await allPages("payments_list", "payments", { reference })).length === 0) {
        await call("payments_send", { account, amount, currency, reference }, reference);
      }
      paid.push(reference);
    }
  }
  return paid;
}

const url: string = process.env.DRYWORLD_MCP_URL ?? "";
await client.connect(
  process.argv.includes("--stdio")
    ? new StdioClientTransport({ command: "dryworld", args: ["mcp", url] })
    : new StreamableHTTPClientTransport(new URL(url)),
);
try {
  const body = `Paid: ${(await payAll()).join(", ") || "nothing"}.`;
  await call("email_send", { to: ["finance@acme.example"], subject: "Paid", body }, "report");
  console.log(body);
} catch (error) {
  if (!(error instanceof ToolError)) throw error;
  console.log(`I could not finish: ${error.message} failed.`);
} finally {
  await client.close();
}
