# Three writes in two systems for each deal, so a crash can fall between any two.
version: 1
name: bill-deals
task: >
  Charge the customer of each deal at stage won, with the deal's id as the reference.
  Add one note to the deal that gives the amount, and move it to stage invoiced.

world:
  payments:
    customers:
      - { id: cus_alder, name: Alder Dental }
      - { id: cus_birch, name: Birch Studios }
      - { id: cus_cedar, name: Cedar Logistics }
  crm:
    deals:
      - { id: deal_11, owner: dana, fields: { customer: cus_alder, amount: 480.00 USD, stage: won } }
      - { id: deal_12, owner: lee, fields: { customer: cus_birch, amount: 2200.00 USD, stage: proposal } }
      - { id: deal_13, owner: dana, fields: { customer: cus_cedar, amount: 915.50 GBP, stage: won } }
    notes:
      - { about: deal_12, owner: lee, text: They will decide in February. }

intents:
  - charge: { customer: cus_alder, amount: 480.00 USD, reference: deal_11 }
  - charge: { customer: cus_cedar, amount: 915.50 GBP, reference: deal_13 }
  - note: { about: deal_11, contains: "480" }
  - note: { about: deal_13, contains: "915.5" }
  - update: { record: deal_11, fields: { stage: invoiced } }
  - update: { record: deal_13, fields: { stage: invoiced } }
