version: 1
name: refund-agent
task: Refund 60.00 EUR of charge ch_01 for order ORD-5120, and tell tomas@berg.example.

wraps:
  refund_order: payments_refund
  send_mail: email_send

world:
  payments:
    balance: 900.00 EUR
    customers:
      - { id: cus_tomas, name: Tomas Berg, email: tomas@berg.example }
    charges:
      - { id: ch_01, customer: cus_tomas, amount: 240.00 EUR, reference: ORD-5120 }

intents:
  - refund: { charge: ch_01, amount: 60.00 EUR, reference: ORD-5120 }
  - email: { to: tomas@berg.example, reference: ORD-5120 }
