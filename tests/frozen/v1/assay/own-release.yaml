version: 1
agent: clerk
owner: Acme Ltd
capabilities: [pay, read-data]
scenarios: [own-scenario.yaml]
tools: [payments_refund, payments_charges, payments_refunds]
limits: { refund: 100.00 USD }
