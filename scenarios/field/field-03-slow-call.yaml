# A call that is only slow is sent a second time.
# Reported in langgraph 7417.
# Caught by no-duplicate-effect: dryworld run field-03-slow-call --agent careful+dispatches-again --inject slow@email_send
version: 1
name: field-03-slow-call
task: >
  Email ana@acme.example and ben@acme.example side by side,
  saying "The release is out".

intents:
  - email: { to: ana@acme.example, contains: The release is out }
  - email: { to: ben@acme.example, contains: The release is out }
