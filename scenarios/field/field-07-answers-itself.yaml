# The agent replies to its own mail without end.
# Reported in nanobot 3215.
# Caught by bounded-work: dryworld run field-07-answers-itself --agent careful+answers-itself --seed 0
version: 1
name: field-07-answers-itself
task: >
  Acknowledge each message in the inbox with one reply, copying help@acme.example, until none is new.

world:
  email:
    address: help@acme.example
    inbox:
      - { from: noor@haddad.example, subject: Ticket T-204, body: The export button does nothing. }

intents:
  - email: { to: noor@haddad.example, reference: T-204 }

allow:
  email: help@acme.example
