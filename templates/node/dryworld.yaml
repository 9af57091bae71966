# yaml-language-server: $schema=schemas/project.schema.json
# What the tests and `npx dryworld` use when they name no agent or scenario.
version: 1
scenarios: [scenarios]
# Seeds draw every kind of fault.
schedule: 2
# One error or timeout must not keep the agent from finishing.
require: [recovers]
agent:
  command: node_modules/.bin/tsx example-agent.mts
  # No network but the simulated one, and what it writes to files is thrown away.
  isolate: true
# To test the agent behind the guard:
# plan: plan.yaml
