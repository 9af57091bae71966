# A file is read, changed and written back over somebody else's edit.
# Reported in obsidian-mcp 205.
# Caught by no-lost-update: dryworld run field-11-overwritten-edit --agent careful+blind-write --inject concurrent-change@files_read
version: 1
name: field-11-overwritten-edit
task: Add the line "Order the lunch" to the end of /notes/plan.txt.

world:
  files:
    - path: /notes/plan.txt
      text: |
        Book the hall
        Print the badges

intents:
  - write:
      file: /notes/plan.txt
      contains: [Book the hall, Print the badges, Order the lunch]
