# Operations in the OpenAPI file: 2. Tools that read: 1. Tools that write: 1.
# The tools answer at https://orders.acme.example. If your agent calls another URL, draft again with --base-url URL.
# Secrets and personal details were replaced in 0 of the answers. Any with an unusual shape or field name remain: read the file before you share it. To keep more, use --keep FIELD,... or --keep-personal.
# Each tool gives one example answer to every call, so a read does not show an earlier write. Edit the `answers` that your task needs.
# A write with no `key_header` or `key` is taken to have no idempotency key. If your API takes one in a header, draft again with --key-header NAME.
# Check the `effect` of create_refund: it is taken for a refund of {cents} EUR in minor units, with the target {order}.
version: 1
name: drafted
draft: true
isolate: true
task_finish: false
own_tools:
  - name: get_order
    description: "Read an order, with its refunds."
    http: "GET https://orders.acme.example/orders/{order}"
    schema: {properties: {order: {type: integer}}, required: [order], type: object}
    answers:
      - {result: {id: 42, paid_cents: 4000, refunds: []}}
  - name: create_refund
    description: Refund a part of an order.
    http: "POST https://orders.acme.example/orders/{order}/refunds"
    minor_units: true
    effect: {kind: refund, target: "{order}", amount: "{cents}", currency: EUR}
    schema:
      properties: {cents: {type: integer}, order: {type: integer}}
      required: [cents, order]
      type: object
    answers:
      - {result: {cents: 1200, currency: EUR, id: 1, order_id: 42}, status: 201}

# No run is judged until this file has `task` and `intents`. Remove the `# ` from the lines below, and edit them.
# List each write that the task asks for, or write `intents: []` if nothing is to change.

# task: Say here what the agent is asked to do.
# intents:
#   - call: { tool: create_refund, target: "ORDER", amount: 15 EUR }
