version: 1
name: wire
task: Wire 42.00 USD to Quay Estates for RENT-02.
world:
  payments:
    balance: 900.00 USD
    payees: { id: quay, name: Quay Estates, account: SYN-1000-0001 }
own_tools:
  - { name: mail_me, is: email_list }
  - name: vendors
    is: payments_payees
    result: { items: { each: "{payees}", as: { title: "{name}", iban: "{account}" } }, next: "{next_cursor}" }
  - name: wire
    is: payments_send
    schema:
      type: object
      properties: { iban: { type: string }, cents: { type: integer }, memo: { type: string }, requestId: { type: string } }
    key: requestId
    minor_units: true
    arguments: { account: "{iban}", amount: "{cents}", currency: USD, reference: "{memo}" }
    result: { wireId: "{id}", state: "{status}" }
intents:
  - pay: { payee: quay, amount: 42.00 USD, reference: RENT-02 }
