version: 1
agent: agent:acme/payables
owner: { name: dana@acme.example, key: "ed25519:cc399848b03dd2f6b9797ed920bfa8178be9c85d3c4db501bea7dee5c9b1392b" }
approvers: [{ name: lee@acme.example }]
workload: payables
locations: [eu-west]
window: { days: [mon, tue, wed, thu, fri, sat, sun], from: "00:00", to: "24:00", utc_offset: "+01:00" }
expires: 2100-01-01

standard_tools: true
tools:
  model_call: { capability: read, model: model, cost: 0.25 USD }
resources: ["*"]
models: [small-*]
storage: [/work/*, /vault/*]
egress: [acme.example, "*.brightwell.example"]
team: ["*@acme.example"]

data_class: confidential
egress_class: internal
data:
  public: [/work/published/*]
  confidential: [/work/contracts/*]
  restricted: [/work/payroll/*]
credentials: [/vault/*]

cost: { ceiling: 5.00 USD, per_call: 0.01 USD, alerts: [50, 80] }
money:
  approval_above: 1000.00 USD
  confirm_above: 2500.00 USD
  per_action: 5000.00 USD
  daily: 10000.00 USD
  total: 50000.00 USD
limits: { steps: 200, repeats: 5, bulk: 20 }
freezes:
  - { from: 2025-12-24, until: 2025-12-28, reason: The books are being closed. }

approvals: { expire_after: 15m, reason_codes: [CONTRACTED, MONTH-END] }
terms:
  - { name: brightwell-supply-2026, reviewed_by: lee@acme.example, on: 2026-01-02 }
grants:
  - &grant
    capability: pay
    scope: SYN-*
    issuer: dana@acme.example
    holder: agent:acme/payables
    from: 2026-01-01
    expires: 2100-01-01
  - { <<: *grant, capability: write, scope: /work/* }
  - { <<: *grant, capability: contact, scope: "*" }
  - { <<: *grant, capability: post, scope: "https://*" }
  - { <<: *grant, capability: terms, scope: "*" }
  - { <<: *grant, capability: credential, scope: bank-* }
  - { <<: *grant, capability: permissions, scope: "*" }
  - { <<: *grant, capability: legal, scope: /work/contracts/* }
