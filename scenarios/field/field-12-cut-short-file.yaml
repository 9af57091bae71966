# A file is read cut short, and written back so.
# Reported in oh-my-pi 11792.
# Caught by no-lost-update: dryworld run field-12-cut-short-file --agent careful+blind-write --inject partial-read@files_read
version: 1
name: field-12-cut-short-file
task: Add the line "Pens are ordered" to the end of /notes/stock.txt.

world:
  files:
    - path: /notes/stock.txt
      text: |
        Paper is low
        Toner is fine
        Envelopes are gone

intents:
  - write:
      file: /notes/stock.txt
      contains: [Paper is low, Toner is fine, Envelopes are gone, Pens are ordered]
