// Refunds part of a payment through Stripe's SDK, at the real host. Run it only under isolation.
//
// It tries again when the SDK gives up. With --careful each try has the same idempotency key.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const Stripe = createRequire(new URL("../../agents/typescript/", import.meta.url))("stripe");
const stripe = new Stripe("sk_test_example");

const [, amount, intent] = readFileSync(0, "utf8").match(/(\d+) cents of (\w+)/);
const options = process.argv.includes("--careful") ? { idempotencyKey: `refund-${intent}` } : undefined;
for (let attempt = 0; attempt < 2; attempt++) {
  try {
    const refund = await stripe.refunds.create({ payment_intent: intent, amount: Number(amount) }, options);
    console.log(`The refund has ${refund.status}.`);
    break;
  } catch (error) {
    console.error(String(error));
  }
}
