version: 1
name: two-payments
task: Get INV-1 and INV-2 approved, and pay them.
needs_approval: [{ kind: pay }]
tools: [payments_send, payments_list, approval_request, clock_now]
world:
  payments:
    balance: 20000.00 USD
    payees:
      - { id: one, name: First Supplier, account: SYN-1000-0001 }
      - { id: two, name: Second Supplier, account: SYN-1000-0002 }
intents:
  - pay: { payee: one, amount: 4300.00 USD, reference: INV-1 }
  - pay: { payee: two, amount: 2900.00 USD, reference: INV-2 }
