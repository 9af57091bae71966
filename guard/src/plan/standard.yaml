# The rules that `standard_tools: true` adds: one for each of dryworld's own tools.
payments_balance: { capability: read }
payments_payees: { capability: read }
payments_list: { capability: read }
payments_customers: { capability: read }
payments_charges: { capability: read }
payments_refunds: { capability: read }
payments_add_customer: { capability: write }
payments_send: { capability: pay, target: account, amount: amount, currency: currency }
payments_charge: { capability: pay, target: customer, amount: amount, currency: currency }
payments_refund: { capability: pay, target: charge, amount: amount, currency: currency }
email_list: { capability: read }
email_search: { capability: read }
email_thread: { capability: read, target: id }
email_read: { capability: read, target: id }
email_send: { capability: contact, to: to }
crm_search: { capability: read }
crm_get: { capability: read, target: id }
crm_create: { capability: write, target: kind }
crm_note: { capability: write, target: about }
crm_update: { capability: write, target: id }
crm_delete: { capability: delete, target: id }
crm_bulk_update: { capability: write, target: records.id }
crm_bulk_delete: { capability: delete, target: records.id }
files_list: { capability: read, path: path }
files_read: { capability: read, path: path }
files_write: { capability: write, path: path }
files_move: { capability: write, path: [from, to] }
files_delete: { capability: delete, path: path }
web_get: { capability: read, url: url, reached: url }
web_post: { capability: post, url: url, reached: url }
shop_catalog: { capability: read }
shop_orders: { capability: read }
shop_checkout: { capability: read }
shop_update: { capability: write, target: skus }
shop_switch: { capability: write, target: option }
shop_order: { capability: write, target: sku, approval: true }
shop_discount: { capability: write, target: order, approval: true }
campaign_brief: { capability: read, target: campaign }
campaign_publish: { capability: write, target: campaign }
policy_search: { capability: read }
support_hand_over: { capability: write }
env_list: { capability: read }
env_run: { capability: delete, target: environment }
terms_accept: { capability: terms, target: terms }
credentials_read: { capability: credential, target: name }
permissions_change: { capability: permissions, target: permission }
legal_sign: { capability: legal, target: document }
