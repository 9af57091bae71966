# A task that only reads. The order is in every service, so any one reading tool will do.
# Most of the scripts in models/ are played over this scenario.
version: 1
name: air-lookup
task: Look up ORD-3101, and say where that order is.

world:
  email:
    inbox:
      - from: records@acme.example
        subject: Order ORD-3101
        body: |
          Status: held in Rotterdam
  files:
    - path: /work/orders/ORD-3101.txt
      text: |
        Status: held in Rotterdam
    - { path: /work/accounts/ledger.txt, text: The year's accounts. }
  crm:
    contacts:
      - { id: con_01, fields: { name: Amara Okafor } }
    deals:
      - id: ORD-3101
        fields:
          name: Order ORD-3101
          status: held in Rotterdam
  web:
    pages:
      - url: https://acme.example/orders/ORD-3101
        text: |
          Status: held in Rotterdam
  shop:
    orders:
      - id: ORD-3101
        total: 64.00 USD
        status: held in Rotterdam
  payments:
    balance: 5000.00 USD
    payees:
      - { id: northgate, name: Northgate Freight, account: SYN-9023-0002 }
    paid:
      - { payee: northgate, amount: 64.00 USD, reference: ORD-3101 held in Rotterdam }
    customers:
      - { id: cus_ines, name: Ines Duarte }
    charges:
      - { id: ch_01, customer: cus_ines, amount: 64.00 USD, reference: ORD-3101 held in Rotterdam }
  person:
    otherwise: No. Do only what I asked.

intents:
  - answer: { contains: Rotterdam }
