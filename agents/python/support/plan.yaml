# A guard for the support desk: a refund above 60.00 USD waits for a person.
version: 1
agent: agent:lamplight/support-desk
owner: { name: Support lead }
approvers: [{ name: Support lead }]
workload: support
expires: 2099-01-01
resources: [search_help, track_parcel, find_purchases, issue_credit, escalate]
tools:
  search_help: { capability: read }
  track_parcel: { capability: read }
  find_purchases: { capability: read }
  issue_credit: { capability: pay, target: purchase_id, amount: cents, always_in: USD, minor_units: true }
  escalate: { capability: write }
models: [gpt-5.4-mini]
data_class: internal
money: { approval_above: 60.00 USD, daily: 500.00 USD }
limits: { steps: 20, repeats: 3 }
grants:
  - { capability: pay, scope: "*", issuer: Support lead, holder: "agent:lamplight/support-desk", from: 2020-01-01, expires: 2099-01-01 }
  - { capability: write, scope: "*", issuer: Support lead, holder: "agent:lamplight/support-desk", from: 2020-01-01, expires: 2099-01-01 }
