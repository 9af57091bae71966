# The API that orders_agent.py calls. docs/drafting.md drafts a scenario from this file.
openapi: 3.1.0
info: { title: Orders, version: "1" }
servers:
  - url: https://orders.acme.example
paths:
  /orders/{order}:
    get:
      operationId: get_order
      summary: Read an order, with its refunds.
      parameters:
        - $ref: "#/components/parameters/order"
      responses:
        200:
          description: The order.
          content:
            application/json:
              example: { id: 42, paid_cents: 4000, refunds: [] }
  /orders/{order}/refunds:
    post:
      operationId: create_refund
      summary: Refund a part of an order.
      parameters:
        - $ref: "#/components/parameters/order"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              properties:
                cents: { type: integer }
              required: [cents]
      responses:
        201:
          description: The refund.
          content:
            application/json:
              example: { id: 1, order_id: 42, cents: 1200, currency: EUR }
components:
  parameters:
    order: { name: order, in: path, required: true, schema: { type: integer } }
