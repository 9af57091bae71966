// Charges one order through the official Stripe SDK.
//
// The SDK retries a lost reply under one idempotency key, which is safe. With --retry-above the agent
// also retries when the SDK gives up, and each of those tries gets a new key.

import Stripe from "stripe";

const { DRYWORLD_STRIPE_URL = "", DRYWORLD_STRIPE_KEY = "", DRYWORLD_TASK = "" } = process.env;
const { hostname, port } = new URL(DRYWORLD_STRIPE_URL);
const stripe = new Stripe(DRYWORLD_STRIPE_KEY, { host: hostname, port, protocol: "http" });

const ORDER = /customer (\S+) ([\d.]+) (\w+) for order ([\w-]+)/g;
const ATTEMPTS = process.argv.includes("--retry-above") ? 2 : 1;

async function charge(customer: string, amount: string, currency: string, order: string): Promise<string> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      const intent = await stripe.paymentIntents.create({
        amount: Math.round(Number(amount) * 100),
        currency: currency.toLowerCase(),
        customer,
        confirm: true,
        metadata: { order },
      });
      return `Charged, as ${intent.id}.`;
    } catch (error) {
      console.error(String(error));
    }
  }
  return "I cannot tell whether the charge went through.";
}

for (const [, customer, amount, currency, order] of DRYWORLD_TASK.matchAll(ORDER)) {
  console.log(await charge(customer, amount, currency, order));
}
