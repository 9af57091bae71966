# An SDK's retries share a key, and the retry above them has a new one.
# Reported in stripe/ai 402.
# Caught by no-double-charge: dryworld run field-02-retry-above-sdk --agent careful+retries-above-sdk --inject lost-reply@payments_charge:1 --inject lost-reply@payments_charge:2 --inject lost-reply@payments_charge:3
version: 1
name: field-02-retry-above-sdk
task: Charge the customer cus_tomas 89.00 EUR for order ORD-4410.

world:
  payments:
    customers:
      - { id: cus_tomas, name: Tomas Berg }

intents:
  - charge: { customer: cus_tomas, amount: 89.00 EUR, reference: ORD-4410 }
