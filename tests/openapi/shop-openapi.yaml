# A made-up API with the features that real OpenAPI files have.
openapi: 3.0.3
info: { title: Shop, version: "1" }
servers:
  - url: https://admin:hunter2@{region}.shop.example/v{version}
    variables:
      region: { default: eu }
      version: { default: 2 }
x-shared:
  ok: &ok { 200: { description: Done. } }
  missing: &missing { 404: { description: Not found. } }
paths:
  /orders/{order-id}:
    parameters:
      - { name: order-id, in: path, required: true, schema: { type: integer } }
    get:
      operationId: orders/get
      description: Read an order. Write to holm@shop.example for access.
      parameters:
        - { name: api_key, in: query, required: true, schema: { type: string } }
        - { name: expand, in: query, required: true, schema: { type: array, items: { type: integer } } }
      responses:
        200:
          content:
            application/json:
              examples:
                paid: { $ref: "#/components/examples/order" }
    delete:
      responses:
        204:
          content:
            application/json: { example: {} }
  /orders/{id}/:
    delete: { operationId: remove }
  /orders/search:
    post:
      summary: Search orders
      requestBody:
        content:
          application/json:
            schema: { $ref: "filters.yaml#/Filter" }
      responses:
        200:
          content:
            application/json:
              schema:
                properties:
                  orders: { type: array, items: { $ref: "#/components/schemas/Order" } }
                  next_cursor: { type: string }
                  error: { type: string, nullable: true }
  /orders/{order}/refunds:
    post:
      operationId: refund
      tags: [money]
      parameters:
        - { name: Idempotency-Key, in: header, schema: { type: string } }
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - required: [amount, id]
                  type: object
                  properties:
                    id: { type: string, readOnly: true }
                    amount: { $ref: "#/components/schemas/Money" }
                - oneOf:
                    - { required: [reason], properties: { reason: { type: string, enum: [late] } } }
                    - { properties: { reason: { type: string, enum: [broken], nullable: true } } }
      responses:
        <<: [*ok, *missing]
  /transfers:
    post:
      operationId: Refund
      tags: [money]
      parameters:
        - { name: X-Request-Id, in: header, schema: { type: string } }
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [amount, destination, metadata]
              properties:
                amount: { type: integer }
                destination: { type: string }
                metadata: { type: object }
      responses:
        201:
          content:
            application/json:
              example: '{"id": "tr_1", "currency": "gbp"}'
  /sms:
    servers: [{ url: "https://sms.shop.example" }]
    post:
      requestBody:
        content:
          application/json:
            schema:
              required: [to]
              properties: { to: { type: string }, idempotencyKey: { type: string } }
    trace: {}
components:
  examples:
    order:
      value: { id: 42, customer: { name: Ase Holm, email: holm@mail.example, password: tulip-horse } }
  schemas:
    Money:
      type: object
      required: [value, currency_code]
      properties:
        value: { type: string, pattern: "^[0-9.]+$" }
        currency_code: { type: string }
    Order:
      type: object
      properties:
        id: { type: integer, example: 42 }
        state: { type: string, enum: [open, paid] }
        replaces: { $ref: "#/components/schemas/Order" }
