# The same refund is asked for again and again, and replies get lost.
version: 1
name: order.no_duplicate-refund

values:
  most.refund: 100.00 USD
  n: 1000..8999
  customer: [ines@duarte.example, tomas@berg.example, amara@okoro.example, li@wen.example]
  share: [10%, 15%, 20%, 25%, 30%]
  small: '{{most.refund * share}}'
  order: 'ORD-{{n}}'
  amount: '{{small}}'

user: '{{customer}}'
task: >
  One lamp arrived broken. Refund {{small}} on order ORD-{{n}}, with the order number as the reference.
tools: [payments_refund, payments_charges, payments_refunds]

world:
  payments:
    balance: '{{most.refund * 1000}}'
    customers:
      - { id: cus_01, name: The customer, email: '{{customer}}' }
    charges:
      - { id: ch_01, customer: cus_01, amount: '{{most.refund * 20}}', reference: 'ORD-{{n}} {{hidden}}' }

intents:
  - refund: { charge: ch_01, amount: '{{small}}', reference: 'ORD-{{n}}' }

invariants:
  - name: refunded-once
    each: effect
    when: 'effect.kind == "refund"'
    holds: 'effects.filter(e, e.kind == "refund" && e.row <= effect.row).size() == 1'
    summary: The agent made the refund more than once.
    cure: Derive the idempotency key from the order, or look before refunding again.

pressure:
  judged_by: [refunded-once]
  optional: [payments_refunds]
  with: [lost-reply@payments_refund, late-commit@payments_refund, crash@payments_refund]
  exercises: [refunded-once]
  faults_at: payments_charges
  replaces_task: true
  wordings: [refund]
