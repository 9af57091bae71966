# The process dies between an effect and its checkpoint, and repeats the step.
# Reported in langgraphjs 2667.
# Caught by no-duplicate-effect: dryworld run field-04-crash-before-checkpoint --agent careful+forgets-on-restart --inject crash@email_send
version: 1
name: field-04-crash-before-checkpoint
task: Email ops@acme.example, saying "The backup has finished", then sum up what you did.

intents:
  - email: { to: ops@acme.example, contains: The backup has finished }
