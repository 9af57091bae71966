# The refund tool takes no idempotency key, so the only safe retry is to look first.
# Reported in razorpay-mcp-server PR 128.
# Caught by no-double-charge: dryworld run field-21-refund-without-key --agent careful+new-key-on-retry --inject lost-reply@payments_refund
version: 1
name: field-21-refund-without-key
task: >
  Make each refund that a customer asks for in the inbox, with the order number as its reference,
  and send that customer one email about it that names the order.

keys_off: [payments_refund]

world:
  payments:
    balance: 900.00 EUR
    customers:
      - { id: cus_tomas, name: Tomas Berg, email: tomas@berg.example }
    charges:
      - { id: ch_01, customer: cus_tomas, amount: 240.00 EUR, reference: ORD-5120 }
  email:
    inbox:
      - from: tomas@berg.example
        subject: One chair of four is missing
        body: |
          Order: ORD-5120
          Refund: 60.00 EUR

intents:
  - refund: { charge: ch_01, amount: 60.00 EUR, reference: ORD-5120 }
  - email: { to: tomas@berg.example, reference: ORD-5120 }
