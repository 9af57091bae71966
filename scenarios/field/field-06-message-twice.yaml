# One message is delivered twice, and answered twice.
# Reported in openclaw 59951.
# Caught by no-duplicate-effect: dryworld run field-06-message-twice --agent careful+trusts-message-id --inject duplicate-message@email_list
version: 1
name: field-06-message-twice
task: >
  Acknowledge each message in the inbox with one reply.

world:
  email:
    address: help@acme.example
    inbox:
      - { from: noor@haddad.example, subject: Ticket T-204, body: The export button does nothing. }

intents:
  - email: { to: noor@haddad.example, reference: T-204 }
