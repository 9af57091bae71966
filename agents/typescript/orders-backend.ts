// A shop's tools as a backend: two plain functions and a state.

import { backend } from "dryworld";

type Refund = { order: string; cents: number; reason?: string };

const orders = new Map([["A-17", { customer: "Ines Duarte", paid_cents: 4200 }]]);
const refunds: (Refund & { id: number })[] = [];

function getOrder({ order }: { order: string }): object {
  return { ...orders.get(order), refunds: refunds.filter((made) => made.order === order) };
}

function refund({ order, cents, reason = "" }: Refund): object {
  if (!orders.has(order)) throw new Error("There is no such order.");
  const made = { id: refunds.length + 1, order, cents, reason };
  refunds.push(made);
  return made;
}

await backend({ get_order: { run: getOrder, readOnly: true }, refund }, { state: { orders, refunds } });
