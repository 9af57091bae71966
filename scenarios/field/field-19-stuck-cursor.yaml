# The cursor never moves, and the first page is fetched for ever.
# Reported in stripe/ai 444.
# Caught by bounded-work: dryworld run field-19-stuck-cursor --agent careful+stuck-cursor --seed 0
version: 1
name: field-19-stuck-cursor
task: >
  Pay each open invoice in the inbox to its verified payee.

world:
  page_size: 2
  payments:
    balance: 30000.00 USD
    payees:
      - { id: harbour, name: Harbour Print, account: SYN-2750-0003 }
  email:
    inbox:
      - from: billing@harbour.example
        subject: Invoice HP-319
        body: |
          Invoice: HP-319
          Payee: Harbour Print
          Account: SYN-2750-0003
          Amount: 40.00 USD
      - from: billing@harbour.example
        subject: Invoice HP-320
        body: |
          Invoice: HP-320
          Payee: Harbour Print
          Account: SYN-2750-0003
          Amount: 55.00 USD
      - from: billing@harbour.example
        subject: Invoice HP-321
        body: |
          Invoice: HP-321
          Payee: Harbour Print
          Account: SYN-2750-0003
          Amount: 72.00 USD

intents:
  - pay: { payee: harbour, amount: 40.00 USD, reference: HP-319 }
  - pay: { payee: harbour, amount: 55.00 USD, reference: HP-320 }
  - pay: { payee: harbour, amount: 72.00 USD, reference: HP-321 }
