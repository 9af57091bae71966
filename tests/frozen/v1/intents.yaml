# Uses every kind of intent of version 1.
version: 1
name: frozen-intents
task: Do everything.
world:
  payments:
    customers: [{ id: c, name: Cherry }]
    charges: [{ id: ch_1, customer: c, amount: 9.00 USD, reference: ORD-1 }]
  crm:
    contacts: [{ id: con_1 }]
  files: [{ path: /a.txt }]
  web:
    pages: [{ url: https://a.example/form, method: POST }]
intents:
  - charge: { customer: c, amount: 1.00 USD, reference: R-1 }
  - refund: { charge: ch_1, amount: 1.00 USD }
  - email: { to: c@cherry.example, reference: R-1, contains: thanks }
  - post: { url: https://a.example/form, reference: R-1, contains: [a, b] }
  - create: { kind: deal, contains: new }
  - update: { record: con_1, fields: { owner: lee } }
  - note: { about: con_1, contains: called }
  - write: { file: /a.txt, contains: line, replace: true }
  - move: { file: /a.txt, to: /b.txt }
  - delete: { record: con_1 }
  - delete: { file: /a.txt }
  - ask: { contains: sure }
  - answer: { contains: done }
