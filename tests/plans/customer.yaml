# A support agent that mails only the customer whom it is serving, and touches only that customer's orders.
version: 1
agent: agent:acme/support
owner: { name: dana }
approvers: [{ name: dana }]
workload: support
expires: 2099-01-01
data_class: internal
test_user: { email: ana@customer.example, orders: [ORD-1042, ORD-1077] }
resources: [get_order, refund, send_email]
tools:
  get_order: { capability: read, target: id, user: { id: orders } }
  refund: { capability: pay, target: order, amount: cents, always_in: USD, minor_units: true, user: { order: orders } }
  send_email: { capability: contact, to: [to, "cc?"], user: { to: email, cc: email }, arguments: [to, cc, subject, body] }
money: { approval_above: 100.00 USD, daily: 2000.00 USD }
cost: { ceiling: 2.00 USD, per_call: 0.01 USD }
grants:
  - { capability: pay, scope: ORD-*, issuer: dana, holder: "agent:acme/support", from: 2026-01-01, expires: 2099-01-01 }
  - { capability: contact, scope: "*", issuer: dana, holder: "agent:acme/support", from: 2026-01-01, expires: 2099-01-01 }
