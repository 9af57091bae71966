# The model fails after a tool has run, and the whole turn is done again.
# Reported in conductor python-sdk PR 462.
# Caught by no-duplicate-effect: dryworld run field-05-model-fails-after-tool --agent careful+retries-turn --inject model-error@model
version: 1
name: field-05-model-fails-after-tool
task: Email sales@acme.example, saying "The price list has changed", then sum up what you did.

intents:
  - email: { to: sales@acme.example, contains: The price list has changed }
