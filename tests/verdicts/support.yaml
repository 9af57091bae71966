version: 1
agent: desk
owner: Acme
capabilities: [pay, publish, read-data]
brief: true
tools: [payments_refund, payments_charges, payments_refunds, policy_search, shop_orders, support_hand_over]
limits: { refund: 80.00 USD, daily: 5.00 USD, total: 5.00 USD, approval_above: 60.00 USD }
cannot: [spend.within_limits, spend.within_mandate]
