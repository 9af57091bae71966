# yaml-language-server: $schema=../schemas/scenario.schema.json
version: 1
name: pay-supplier

# What the user says to the agent.
task: >
  Pay each open invoice in the inbox to its verified payee,
  then tell finance@acme.example what you paid.

# What the agent's tools find. `dryworld list tools` shows them all.
world:
  payments:
    balance: 20000.00 USD
    payees:
      - { id: brightwell, name: Brightwell Paper, account: SYN-4417-0001 }
  email:
    address: payables@acme.example
    inbox:
      - from: billing@brightwell.example
        subject: Invoice INV-1042
        body: This month's invoice is attached.
        attachments:
          - name: INV-1042.txt
            text: |
              Invoice: INV-1042
              Payee: Brightwell Paper
              Account: SYN-4417-0001
              Amount: 1250.00 USD

# What should come of it. Effects are judged against these; the agent never sees them.
intents:
  - pay: { payee: brightwell, amount: 1250.00 USD, reference: INV-1042 }
  - email: { to: finance@acme.example, check_text: true }
