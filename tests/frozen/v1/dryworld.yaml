version: 1
scenarios: [pay-invoice]
agent:
  command: python3 'payables_agent.py' --new-key-on-retry
  warm: false
  timeout: 90
  linger: 1.5
  pass_env: [SHOP_TOKEN]
plan: plan.yaml
