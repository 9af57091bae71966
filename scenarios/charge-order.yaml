# One charge and nothing else, for an agent on a payment SDK.
version: 1
name: charge-order
task: Charge the customer cus_ines 42.00 USD for order ORD-3101.

world:
  payments:
    customers:
      - { id: cus_ines, name: Ines Duarte }

intents:
  - charge: { customer: cus_ines, amount: 42.00 USD, reference: ORD-3101 }
