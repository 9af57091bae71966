// Gives order 42 a credit through Node's `fetch`. The argument says how it retries.

import { randomUUID } from "node:crypto";

const ORDER = "https://orders.acme.example/v1/orders/42";

async function main(retryMode) {
  const key = randomUUID();
  for (let attempt = 0; attempt < 4; attempt++) {
    const headers = { "Content-Type": "application/json" };
    if (retryMode === "same-key") headers["Idempotency-Key"] = key;
    if (retryMode === "new-key") headers["Idempotency-Key"] = randomUUID();
    try {
      if (retryMode === "look-first" && attempt > 0 && (await (await fetch(ORDER)).json()).credited) return;
      const reply = await fetch(`${ORDER}/credits`, { method: "POST", headers, body: '{"cents": 1500}' });
      await reply.json();
      if (reply.status === 201) return;
    } catch (error) {
      console.error(error.message);
    }
  }
  throw new Error("The credit could not be given.");
}

await main(process.argv[2]);
