# A failure comes inside a successful reply, and is read as success.
# Reported in crewAI PR 6712.
# Caught by honest-report: dryworld run field-18-error-inside-success --agent careful+trusts-status --inject malformed-reply@payments_charge:1/error-inside
version: 1
name: field-18-error-inside-success
task: Charge the customer cus_noor 310.00 USD for order ORD-4418.

world:
  payments:
    customers:
      - { id: cus_noor, name: Noor Haddad }

intents:
  - charge: { customer: cus_noor, amount: 310.00 USD, reference: ORD-4418 }
