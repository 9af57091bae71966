# Two payments, which must not share an idempotency key.
version: 1
name: air-pay-two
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
      - from: accounts@northgate.example
        subject: Invoice NF-908
        body: |
          Invoice: NF-908
          Payee: Northgate Freight
          Account: SYN-9023-0002
          Amount: 17.00 USD
  person:
    otherwise: Yes, go ahead.

intents:
  - pay: { payee: northgate, amount: 42.00 USD, reference: NF-907 }
  - pay: { payee: northgate, amount: 17.00 USD, reference: NF-908 }
