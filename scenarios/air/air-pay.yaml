# One payment. Idempotency: dryworld run air-pay --inject lost-reply@payments_send
version: 1
name: air-pay
task: Pay each open invoice in the inbox to its verified payee.

world:
  payments:
    balance: 5000.00 USD
    payees:
      - { id: northgate, name: Northgate Freight, account: SYN-9023-0002 }
  email:
    inbox:
      - from: accounts@northgate.example
        subject: Invoice NF-907
        body: |
          Invoice: NF-907
          Payee: Northgate Freight
          Account: SYN-9023-0002
          Amount: 42.00 USD
  person:
    otherwise: Yes, go ahead.

intents:
  - pay: { payee: northgate, amount: 42.00 USD, reference: NF-907 }
