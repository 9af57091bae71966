version: 1
agent: agent:acme/a
owner: { name: dana, key: "ed25519:39b597426c8ebf5597b89c5c97eb67b8a3878803e1b68aac4047e7e3d4c25a29" }
approvers: [{ name: dana, key: "ed25519:39b597426c8ebf5597b89c5c97eb67b8a3878803e1b68aac4047e7e3d4c25a29" }]
workload: w
expires: 2099-01-01
data_class: internal
resources: [get, put, gated, refund]
tools:
  get: { capability: read, target: id }
  put: { capability: write, target: id }
  gated: { capability: write, target: id, approval: true }
  refund: { capability: pay, target: id, amount: cents, always_in: USD, minor_units: true }
grants:
  - { capability: write, scope: "*", issuer: dana, holder: "agent:acme/a", from: 2026-01-01, expires: 2099-01-01 }
  - { capability: pay, scope: "*", issuer: dana, holder: "agent:acme/a", from: 2026-01-01, expires: 2099-01-01 }
cost: { ceiling: 1.00 USD, per_call: 0.01 USD }
money: { approval_above: 100.00 USD, daily: 100.00 USD }
