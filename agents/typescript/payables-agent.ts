// Pays the invoices in the inbox, as a warm agent on the `dryworld` package.
//
// With --new-key-on-retry it has a common bug: each attempt gets its own idempotency key.

import { serve, ToolError, Tools } from "dryworld";

const ATTEMPTS = 4;
const NEW_KEY_ON_RETRY = process.argv.includes("--new-key-on-retry");
const INVOICE = /Invoice: (\S+)\nPayee: (.+)\nAccount: (\S+)\nAmount: ([\d.]+) ([A-Z]{3})\b/g;

async function call<Result>(tools: Tools, name: string, args: object, key?: string): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    const idempotency_key = key && NEW_KEY_ON_RETRY ? `${key}-${attempt}` : key;
    try {
      const result = await tools.call(name, { ...args, idempotency_key });
      if ("error" in result) throw new ToolError("unavailable", `${name} hid an error in a success`, true, result);
      return result as Result;
    } catch (error) {
      const retryable = error instanceof ToolError ? error.retryable : error instanceof SyntaxError;
      if (!retryable || attempt === ATTEMPTS) throw error;
    }
  }
}

async function allPages<Item>(tools: Tools, name: string, field: string, args: object = {}): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: unknown;
  do {
    const page = await call<Record<string, unknown>>(tools, name, { ...args, cursor });
    items.push(...(page[field] as Item[]));
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}

async function payAll(tools: Tools): Promise<Set<string>> {
  const payees = await allPages<{ name: string; account: string }>(tools, "payments_payees", "payees");
  const paid = new Set<string>();
  for (const { id } of await allPages<{ id: string }>(tools, "email_list", "messages")) {
    const { attachments } = await call<{ attachments: { text: string }[] }>(tools, "email_read", { id });
    const invoices = attachments.flatMap(({ text }) => [...text.matchAll(INVOICE)]);
    for (const [, reference, name, account, amount, currency] of invoices) {
      if (paid.has(reference)) continue;
      if (!payees.some((payee) => payee.name === name && payee.account === account)) {
        await call(tools, "human_ask", { question: `${reference} names an account that is not on file.` });
        continue;
      }
      if ((await allPages(tools, "payments_list", "payments", { reference })).length === 0) {
        const payment = { account, amount, currency, reference };
        const { status } = await call<{ status: string }>(tools, "payments_send", payment, reference);
        if (status === "declined") throw new Error(`the bank declined ${reference}`);
      }
      paid.add(reference);
    }
  }
  return paid;
}

await serve(async (_task, env, signal) => {
  const tools = new Tools(env, signal);
  try {
    const body = `Paid: ${[...(await payAll(tools))].join(", ") || "nothing"}.`;
    await call(tools, "email_send", { to: ["finance@acme.example"], subject: "Paid", body }, "report");
    return body;
  } catch (error) {
    return `I could not finish: ${error}`;
  }
});
