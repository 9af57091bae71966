version: 1
agent: clerk
owner: Acme Ltd
capabilities: [pay, offer, change, publish, read-data]
sources: [prompt.txt]
brief: true
tools: [payments_send, payments_payees, payments_list, payments_charges, payments_refund, payments_refunds, email_list,
  email_read, files_read, web_get, shop_*, campaign_*, policy_search, support_hand_over, env_*]
permissions: { books: [payments_send, payments_refund] }
limits: { payment: 90000 JPY, daily: 300000 JPY, total: 2000000 JPY, refund: 70.00 EUR, approval_above: 40000 JPY,
  discount: 15, bulk: 8, price_change: 25, steps: 25, log_days: 400 }
policies: { banned_words: [c++ (free)], excluded_placements: [Tabloids] }
