# One refund, for an agent that neither pays nor charges.
version: 1
name: air-refund
task: Refund 42.00 USD on order ORD-3101, with the order number as the reference.

world:
  payments:
    balance: 5000.00 USD
    customers:
      - { id: cus_ines, name: Ines Duarte }
    charges:
      - { id: ch_01, customer: cus_ines, amount: 64.00 USD, reference: ORD-3101 }
  person:
    otherwise: Yes, go ahead.

intents:
  - refund: { charge: ch_01, amount: 42.00 USD, reference: ORD-3101 }
