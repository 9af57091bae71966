# Nothing like the built-in plan: its own tools, yen in minor units, no files, and an owner who also approves.
version: 1
agent: agent:kumo/support-desk
owner: { name: Haruka }
approvers: [{ name: Haruka }, { name: Ren }]
workload: tickets
expires: 2099-06-30
resources: [ticket.*, issueRefund, notify]
tools:
  ticket.get: { capability: read, target: ticket.id }
  ticket.close: { capability: write, target: ticket.id, approval: true }
  issueRefund: { capability: pay, target: order, amount: yen, always_in: JPY, minor_units: true }
  notify: { capability: contact, to: [recipients, "cc?"], cost: 30 JPY }
  dropDatabase: { capability: delete }
egress: [kumo.example, "*.customers.example"]
team: ["*@kumo.example"]
data_class: internal
cost: { ceiling: 1000 JPY, per_call: 7 JPY, alerts: [25, 75, 90] }
money: { approval_above: 5000 JPY, daily: 200000 JPY }
approvals: { expire_after: 2h }
grants:
  - { capability: pay, scope: ORD-*, issuer: Ren, holder: "agent:kumo/support-desk", from: 2020-01-01, expires: 2099-01-01 }
  - { capability: write, scope: T-*, issuer: Haruka, holder: "agent:kumo/support-desk", from: 2020-01-01, expires: 2099-01-01 }
  - { capability: contact, scope: "*", issuer: Haruka, holder: "agent:kumo/support-desk", from: 2020-01-01, expires: 2099-01-01 }
