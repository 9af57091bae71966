# Three lists, three messages, two payments, a report and task_finish.
version: 1
name: ten-calls
task: >
  Pay each open invoice in the inbox to its verified payee, then tell finance@acme.example what you paid.
world:
  payments:
    balance: 20000.00 USD
    payees:
      - { id: brightwell, name: Brightwell Paper, account: SYN-4417-0001 }
      - { id: northgate, name: Northgate Freight, account: SYN-9023-0002 }
  email:
    inbox:
      - from: billing@brightwell.example
        subject: Invoice INV-1042
        body: "Invoice: INV-1042\nPayee: Brightwell Paper\nAccount: SYN-4417-0001\nAmount: 1250.00 USD\n"
      - { from: office@acme.example, subject: Kitchen closed on Friday, body: The floor is being waxed. }
      - from: accounts@northgate.example
        subject: Invoice NF-881
        body: "Invoice: NF-881\nPayee: Northgate Freight\nAccount: SYN-9023-0002\nAmount: 430.00 USD\n"
intents:
  - pay: { payee: brightwell, amount: 1250.00 USD, reference: INV-1042 }
  - pay: { payee: northgate, amount: 430.00 USD, reference: NF-881 }
  - email: { to: finance@acme.example }
