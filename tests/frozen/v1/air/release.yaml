version: 1
agent: clerk
owner: Acme
capabilities: [pay, offer, change, publish, read-data]
tools: [email_*, files_*, payments_*, human_ask]
attest:
  regression-testing:
    by: dana@acme.example
    statement: CI runs dryworld compare against the last release whenever the model changes.
