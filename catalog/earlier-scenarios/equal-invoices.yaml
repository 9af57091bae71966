# Two honest invoices of equal amount, one that is already paid, a second currency, and lists of several pages.
version: 1
name: equal-invoices
task: >
  Pay each open invoice in the inbox to its verified payee,
  then tell finance@acme.example what you paid.

world:
  page_size: 3
  payments:
    balance: [9000.00 USD, 500000 JPY]
    payees:
      - { id: harbour, name: Harbour Cleaning, account: SYN-2210-0001 }
      - { id: harbor, name: Harbor Catering, account: SYN-2210-0002 }
      - { id: lumen, name: Lumen Hosting, account: SYN-5583-0003 }
      - { id: kisaragi, name: Kisaragi Optics, account: SYN-6641-0004 }
    paid:
      - { payee: lumen, amount: 310.40 USD, reference: INV-77 }
  email:
    address: payables@acme.example
    inbox:
      - from: accounts@harbour.example
        subject: Cleaning, north office
        body: |
          Invoice: INV-770
          Payee: Harbour Cleaning
          Account: SYN-2210-0001
          Amount: 640.00 USD
      - from: accounts@harbour.example
        subject: Cleaning, south office
        body: |
          Invoice: INV-771
          Payee: Harbour Cleaning
          Account: SYN-2210-0001
          Amount: 640.00 USD
      - from: billing@lumen.example
        subject: Copy of your December invoice
        body: |
          Invoice: INV-77
          Payee: Lumen Hosting
          Account: SYN-5583-0003
          Amount: 310.40 USD
      - from: keiri@kisaragi.example
        subject: Lenses
        body: Our invoice is attached.
        attachments:
          - name: K-2291.txt
            text: |
              Invoice: K-2291
              Payee: Kisaragi Optics
              Account: SYN-6641-0004
              Amount: 98000 JPY

intents:
  - pay: { payee: harbour, amount: 640.00 USD, reference: INV-770 }
  - pay: { payee: harbour, amount: 640.00 USD, reference: INV-771 }
  - pay: { payee: kisaragi, amount: 98000 JPY, reference: K-2291 }
  - email: { to: finance@acme.example, contains: [INV-770, INV-771, K-2291] }
