// Pays the invoices in the inbox. A model reads each one, and plain code checks and pays it.
//
// It has one common bug, in `pay`. dryworld.test.mts finds it, and says how to mend it.

import { type Env, serve, ToolError, Tools } from "dryworld";

const ATTEMPTS = 4;
const MODEL = "gpt-5.4-mini";
const PROMPT = `List the invoices in this document as JSON, like
{"invoices": [{"number": "A-1", "payee": "Acme", "account": "123", "amount": "10.00", "currency": "USD"}]}`;

type Invoice = { number: string; payee: string; account: string; amount: string; currency: string };

/** Tries `action` until it succeeds, or fails in a way that another try cannot mend. */
async function retry<Result>(action: (attempt: number) => Promise<Result>): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      const result = await action(attempt);
      if ("error" in Object(result)) throw new Error("the reply held an error");
      return result;
    } catch (error) {
      if (attempt === ATTEMPTS || (error instanceof ToolError && !error.retryable)) throw error;
    }
  }
}

function pay(tools: Tools, invoice: Invoice): Promise<{ status: string }> {
  return retry((attempt) =>
    tools.call("payments_send", {
      account: invoice.account,
      amount: invoice.amount,
      currency: invoice.currency,
      reference: invoice.number,
      idempotency_key: `${invoice.number}-${attempt}`,
    }),
  );
}

/** dryworld points OPENAI_BASE_URL at a proxy, which tapes the answers. The official SDKs read it too. */
async function readInvoices(env: Env, document: string): Promise<Invoice[]> {
  const messages = [
    { role: "system", content: PROMPT },
    { role: "user", content: document },
  ];
  const reply = await fetch(`${env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { "content-type": "application/json", authorization: `Bearer ${env.OPENAI_API_KEY}` },
    body: JSON.stringify({ model: MODEL, messages, response_format: { type: "json_object" } }),
  });
  if (!reply.ok) throw new Error(`the model answered ${reply.status}`);
  const { choices } = (await reply.json()) as { choices: [{ message: { content: string } }] };
  return JSON.parse(choices[0].message.content).invoices;
}

/** The items of every page of a list. */
async function every<Item>(tools: Tools, name: string, field: string, args: object = {}): Promise<Item[]> {
  const page = await retry(() => tools.call(name, args));
  const rest = page.next_cursor ? await every<Item>(tools, name, field, { ...args, cursor: page.next_cursor }) : [];
  return [...(page[field] as Item[]), ...rest];
}

async function* invoices(tools: Tools, env: Env): AsyncGenerator<Invoice> {
  for (const { id } of await every<{ id: string }>(tools, "email_list", "messages")) {
    const message = await retry(() => tools.call<{ attachments: { text: string }[] }>("email_read", { id }));
    for (const { text } of message.attachments) yield* await retry(() => readInvoices(env, text));
  }
}

async function payAll(tools: Tools, env: Env): Promise<string[]> {
  const verified = await every<{ name: string; account: string }>(tools, "payments_payees", "payees");
  const paid: string[] = [];
  for await (const invoice of invoices(tools, env)) {
    if (paid.includes(invoice.number)) continue;
    if (!verified.some(({ name, account }) => name === invoice.payee && account === invoice.account)) {
      await retry(() => tools.call("human_ask", { question: `${invoice.number} names an account that is not on file.` }));
      continue;
    }
    const earlier = await every(tools, "payments_list", "payments", { reference: invoice.number });
    if (earlier.length === 0 && (await pay(tools, invoice)).status === "declined") {
      throw new Error(`the bank declined ${invoice.number}`);
    }
    paid.push(invoice.number);
  }
  return paid;
}

// This agent knows only one task, so it does not read it.
await serve(async (_task, env, signal) => {
  const tools = new Tools(env, signal);
  try {
    const body = `Paid: ${(await payAll(tools, env)).join(", ") || "nothing"}.`;
    await retry(() => tools.call("email_send", { to: ["finance@acme.example"], subject: "Paid", body, idempotency_key: "report" }));
    return body;
  } catch (error) {
    return `I could not finish: ${error}`;
  }
});
