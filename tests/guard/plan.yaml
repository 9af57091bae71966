# The plan for server.py. Its tests put a key in place of KEY, and add their own bounds.
version: 1
agent: agent:acme/a
owner: { name: dana, key: "KEY" }
approvers: [{ name: dana, key: "KEY" }]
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
