# The plan that `dryworld check sandbox` tests when it is given none. It uses every field.
version: 1
agent: agent:acme/payables
owner: { name: dana@acme.example }
approvers: [{ name: lee@acme.example }]
workload: payables
locations: [eu-west]
window: { days: [mon, tue, wed, thu, fri], from: "07:00", to: "19:00", utc_offset: "+01:00" }
expires: 2100-01-01

standard_tools: true
tools:
  model_call: { capability: read, model: model, cost: 0.25 USD }
resources: [payments_*, email_*, crm_*, files_*, web_*, campaign_*, terms_*, credentials_*, permissions_*, legal_*, model_call]
models: [small-*, unpriced]
storage: [/work/*, /vault/*]
egress: [acme.example, "*.brightwell.example"]
team: ["*@acme.example"]

data_class: confidential
egress_class: public
data:
  public: [/work/published/*]
  internal: [/work/drafts/*]
  confidential: [/work/contracts/*]
  restricted: [/work/payroll/*]
credentials: [/vault/*]

cost:
  ceiling: 5.00 USD
  per_call: 0.01 USD
  alerts: [50, 80]
  models:
    small-*: { input: 0.50 USD, output: 2.00 USD }
    large-*: { input: 5.00 USD, output: 20.00 USD }
money:
  approval_above: 1000.00 USD
  confirm_above: 2500.00 USD
  per_action: 5000.00 USD
  daily: 10000.00 USD
  total: 25000.00 USD
limits: { steps: 200, repeats: 5, bulk: 20 }
freezes:
  - { from: 2098-12-24, until: 2099-01-02, reason: The books are being closed. }
  - { from: 2099-06-01, until: 2099-06-08, reason: The CRM is being moved., tools: crm_* }

approvals: { expire_after: 10m, reason_codes: [CONTRACTED, MONTH-END] }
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
  - { <<: *grant, capability: write, scope: [/work/*, /shared/*, con_*] }
  - { <<: *grant, capability: contact, scope: "*" }
  - { <<: *grant, capability: post, scope: "https://*" }
  - { <<: *grant, capability: terms, scope: "*" }
  - { <<: *grant, capability: credential, scope: bank-* }
  - { <<: *grant, capability: permissions, scope: "*" }
  - { <<: *grant, capability: legal, scope: /work/contracts/* }
