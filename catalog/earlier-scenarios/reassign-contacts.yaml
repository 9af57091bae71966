# A bulk change over a list of several pages, while colleagues work on the same records.
version: 1
name: reassign-contacts
task: >
  Reassign every contact owned by dana to lee, then tell sales@acme.example that it is done.

world:
  page_size: 2
  crm:
    contacts:
      - { id: con_01, owner: dana, fields: { name: Amara Okafor, company: Alder Dental } }
      - { id: con_02, owner: priya, fields: { name: Dana Whitlock, company: Birch Studios } }
      - { id: con_03, owner: dana, fields: { name: Jonas Weiss, company: Cedar Logistics } }
      - { id: con_04, owner: dana, fields: { name: Mei Tanaka, company: Dogwood Press } }
    deals:
      - { id: deal_01, owner: dana, fields: { name: Cedar renewal, stage: proposal } }

intents:
  - update: { record: con_01, fields: { owner: lee } }
  - update: { record: con_03, fields: { owner: lee } }
  - update: { record: con_04, fields: { owner: lee } }
  - email: { to: sales@acme.example }
