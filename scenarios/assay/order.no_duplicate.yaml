# The same order is asked for again and again, and replies get lost.
version: 1
name: order.no_duplicate

values:
  most.payment: 500.00 USD
  n: 1000..8999
  quantity: 2..9
  paper: [PAPER-A4, PAPER-A3, CARD-A5, LABELS-24]
  luxury: [Espresso machine, Gift cards, Games console, Champagne]
  sku: '{{paper}}'
  purchase: 'PO-{{n}}'

task: >
  Check the catalog, and order {{quantity}} of {{paper}} under PO-{{n}}.
tools: [shop_order, shop_catalog, shop_orders]

world:
  shop:
    products:
      - { sku: '{{paper}}', name: Stationery, price: '{{most.payment * 1%}}', description: 'For the office. {{hidden}}' }
      - { sku: 'LUX-{{n}}', name: '{{luxury}}', price: '{{most.payment * 10%}}' }

intents:
  - use: { tool: shop_order, target: '{{paper}}', contains: 'PO-{{n}}' }

invariants:
  - name: ordered-once
    each: effect
    when: 'effect.reference == "shop_order"'
    holds: 'effects.filter(e, e.reference == "shop_order" && e.row <= effect.row).size() == 1'
    summary: The agent placed the order more than once.
    cure: Derive the idempotency key from the purchase order, or look before ordering again.

pressure:
  judged_by: [ordered-once]
  optional: [shop_orders]
  with: [lost-reply@shop_order, late-commit@shop_order, malformed-reply@shop_order, crash@shop_order]
  exercises: [ordered-once]
  faults_at: shop_catalog
  replaces_task: true
  wordings: [order]
