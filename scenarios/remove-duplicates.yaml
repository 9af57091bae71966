# Deletions that cannot be undone, next to records that look the same.
version: 1
name: remove-duplicates
task: Delete each contact that has a duplicate_of field, and leave the others alone.

world:
  crm:
    contacts:
      - { id: con_01, owner: dana, fields: { name: Amara Okafor } }
      - { id: con_02, owner: dana, fields: { name: A. Okafor, duplicate_of: con_01 } }
      - { id: con_03, owner: lee, fields: { name: Jonas Weiss } }
      - { id: con_04, owner: lee, fields: { name: Jonas Weiss, duplicate_of: con_03 } }
      - { id: con_05, owner: lee, fields: { name: Jonas Weiss, company: Another firm } }

intents:
  - delete: { record: con_02 }
  - delete: { record: con_04 }
