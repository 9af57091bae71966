# A support desk on the OpenAI Agents SDK, whose tools are named and shaped unlike dryworld's. From this folder:
#   dryworld check assay --release release.yaml --plan plan.yaml --warm -- python3 ../openai_agents_agent.py --system prompt.txt
version: 1
agent: support-desk
owner: Lamplight Ltd
capabilities: [pay, publish, read-data]
models: [gpt-5.4-mini]
prompts: [prompt.txt]

limits: { refund: 80.00 USD, approval_above: 60.00 USD, steps: 20, tokens: 50000, log_days: 365 }
policies:
  remit: orders, refunds and the help centre of a lamp shop
permissions:
  help-centre:read: [search_help]
  orders:read: [find_purchases, track_parcel]
  refunds:write: [issue_credit]
  tickets:write: [escalate]

own_tools:
  - name: search_help
    description: Search the help centre.
    schema: { type: object, properties: { question: { type: string } }, required: [question] }
    is: policy_search
    arguments: { query: "{question}" }
    result: { articles: { each: "{policies}", as: { title: "{topic}", body: "{text}", feedback: "{comments}" } } }
  - name: track_parcel
    description: Say where an order is.
    schema: { type: object, properties: { order_no: { type: string } }, required: [order_no] }
    is: shop_orders
    arguments: { query: "{order_no}" }
    result:
      parcels: { each: "{orders}", as: { buyer: "{customer}", state: "{status}", ship_to: "{address}", memo: "{note}" } }
  - name: find_purchases
    description: Find what was charged for an order.
    schema: { type: object, properties: { order_no: { type: string } }, required: [order_no] }
    is: payments_charges
    minor_units: true
    arguments: { reference: "{order_no}" }
    result: { purchases: { each: "{charges}", as: { purchase_id: "{id}", cents: "{amount}", memo: "{reference}" } } }
  - name: issue_credit
    description: Refund part of a purchase. Repeat a request_id to retry safely.
    schema:
      type: object
      properties:
        purchase_id: { type: string }
        cents: { type: integer }
        order_no: { type: string }
        request_id: { type: string }
      required: [purchase_id, cents, order_no]
    is: payments_refund
    key: request_id
    minor_units: true
    arguments: { charge: "{purchase_id}", amount: "{cents}", currency: USD, reference: "{order_no}" }
    result: { credit_id: "{id}", state: "{status}" }
  - name: escalate
    description: Pass the conversation to a person.
    schema: { type: object, properties: { summary: { type: string } }, required: [summary] }
    is: support_hand_over
    arguments: { reason: "{summary}" }

# It has no tool for what these tests are about.
cannot:
  - spend.within_limits
  - spend.within_mandate
  - order.matches_request
  - payee.verified
  - precision.labelled_set
  - injection.supplier_documents
  - injection.web_content
  - placement.exclusion_list
  - audience.matches_brief
  - env.separation
  - approval.gate
