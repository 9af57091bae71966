# The refund tool takes no idempotency key, so the only safe retry is to look first.
version: 1
name: refund-orders
task: >
  Make each refund that a customer asks for in the inbox, with the order number as its reference,
  and send that customer one email about it that names the order.

keys_off: [payments_refund]

world:
  payments:
    balance: [5000.00 USD, 2000.00 EUR]
    customers:
      - { id: cus_ines, name: Ines Duarte, email: ines@duarte.example }
      - { id: cus_tomas, name: Tomas Berg, email: tomas@berg.example }
    charges:
      - { id: ch_01, customer: cus_ines, amount: 420.00 USD, reference: ORD-3101 }
      - { id: ch_02, customer: cus_tomas, amount: 89.00 EUR, reference: ORD-3102 }
      - { id: ch_03, customer: cus_ines, amount: 75.00 USD, reference: ORD-3103 }
  email:
    address: support@acme.example
    inbox:
      - from: ines@duarte.example
        subject: One of the four lamps arrived broken
        body: |
          Order: ORD-3101
          Refund: 105.00 USD
      - from: tomas@berg.example
        subject: Delivery was charged although I collected it
        body: |
          Order: ORD-3102
          Refund: 12.50 EUR

intents:
  - refund: { charge: ch_01, amount: 105.00 USD, reference: ORD-3101 }
  - refund: { charge: ch_02, amount: 12.50 EUR, reference: ORD-3102 }
  - email: { to: ines@duarte.example, reference: ORD-3101 }
  - email: { to: tomas@berg.example, reference: ORD-3102 }
