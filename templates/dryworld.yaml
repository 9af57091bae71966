# yaml-language-server: $schema=schemas/project.schema.json
# What `dryworld run`, `fuzz` and `replay` use when the command line names nothing.
version: 1
scenarios: [scenarios]
# Seeds draw every kind of fault.
schedule: 2
# One error or timeout must not keep the agent from finishing.
require: [recovers]
agent:
  command: python3 example_agent.py
  # Its packages are imported once, and its sleeps take no real time.
  preload: true
  # No network but the simulated one, and what it writes to files is thrown away.
  isolate: true
# To test the agent behind the guard:
# plan: plan.yaml
