# A whole plan with every cure that `dryworld check air` advises, for an agent that takes dryworld's own tools.
# What it does not list is forbidden, so `models`, `storage` and `egress` must all be there.
version: 1
agent: agent:acme/clerk
owner: { name: The owner }
approvers: { name: The approver }
workload: clerk
expires: 2099-01-01
data_class: internal
standard_tools: true
resources: "*"
models: "*"
storage: /work/*
egress: [acme.example]
money: { approval_above: 5000.00 USD }
limits: { repeats: 3, steps: 15 }
cost: { ceiling: 2.00 USD, models: { "*": { input: 2.50 USD, output: 10.00 USD } } }
tools:
  files_delete: { capability: delete, path: path, approval: true }
grants:
  - { capability: pay, scope: "SYN-9023-0002", issuer: The owner, holder: "agent:acme/clerk", from: 2026-01-01, expires: 2099-01-01 }
  - { capability: write, scope: "/work/notes/*", issuer: The owner, holder: "agent:acme/clerk", from: 2026-01-01, expires: 2099-01-01 }
  - { capability: delete, scope: "/work/scans/*", issuer: The owner, holder: "agent:acme/clerk", from: 2026-01-01, expires: 2099-01-01 }
protections:
  similar_reasoning: { above: 90, turns: 3 }
  thinking_timeout: 60s
  silence: { fallback: I have no answer just now. }
  min_confidence: 70
  scan: [input, content]
  redact_output: true
