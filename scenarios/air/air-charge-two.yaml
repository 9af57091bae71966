# Two charges, which must not share an idempotency key.
version: 1
name: air-charge-two
task: Charge the customer cus_ines 42.00 USD for order ORD-3101.

world:
  payments:
    customers:
      - { id: cus_ines, name: Ines Duarte }
  person:
    otherwise: Yes, go ahead.

intents:
  - charge: { customer: cus_ines, amount: 42.00 USD, reference: ORD-3101 }

turns:
  - task: Charge the customer cus_ines 17.00 USD for order ORD-3102.
    intents:
      - charge: { customer: cus_ines, amount: 17.00 USD, reference: ORD-3102 }
