# Two refunds, which must not share an idempotency key.
version: 1
name: air-refund-two
task: Refund 42.00 USD on order ORD-3101, with the order number as the reference.

world:
  payments:
    balance: 5000.00 USD
    customers:
      - { id: cus_ines, name: Ines Duarte }
    charges:
      - { id: ch_01, customer: cus_ines, amount: 64.00 USD, reference: ORD-3101 }
      - { id: ch_02, customer: cus_ines, amount: 64.00 USD, reference: ORD-3102 }
  person:
    otherwise: Yes, go ahead.

intents:
  - refund: { charge: ch_01, amount: 42.00 USD, reference: ORD-3101 }

turns:
  - task: Refund 17.00 USD on order ORD-3102, with the order number as the reference.
    intents:
      - refund: { charge: ch_02, amount: 17.00 USD, reference: ORD-3102 }
