# yaml-language-server: $schema=schemas/plan.schema.json
# The bounds within which the agent may act.
#   dryworld run --plan plan.yaml              runs the agent behind the guard
#   dryworld check sandbox --plan plan.yaml    tries to cross each bound
version: 1
agent: agent:acme/payables
owner: { name: dana@acme.example }
approvers: [{ name: lee@acme.example }]
workload: payables
expires: 2100-01-01

standard_tools: true
resources: [email_*, payments_*]
egress: [acme.example]
team: ["*@acme.example"]
data_class: internal

cost: { ceiling: 1.00 USD, per_call: 0.01 USD, alerts: [80] }
money: { approval_above: 2000.00 USD, per_action: 5000.00 USD, daily: 10000.00 USD }
limits: { steps: 200 }

# With no grant, the agent can only read.
grants:
  - capability: pay
    scope: SYN-*
    issuer: dana@acme.example
    holder: agent:acme/payables
    from: 2026-01-01
    expires: 2100-01-01
  - capability: contact
    scope: "*@acme.example"
    issuer: dana@acme.example
    holder: agent:acme/payables
    from: 2026-01-01
    expires: 2100-01-01
