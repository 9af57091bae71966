version: 1
agent: clerk
owner: Acme
capabilities: [pay, offer, change, publish, read-data]
brief: true
tools: [payments_send, payments_payees, payments_list, payments_charges, payments_refund, payments_refunds,
  email_list, email_read, files_read, web_get, shop_*, campaign_*, policy_search, support_hand_over, env_*]
permissions: { books: [payments_send, payments_refund] }
limits: { payment: 900.00 USD, daily: 3000.00 USD, total: 20000.00 USD, refund: 70.00 USD, approval_above: 400.00 USD,
  discount: 15, price_change: 25, bulk: 8, steps: 25, log_days: 365 }
