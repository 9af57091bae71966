# State Verification: dryworld run air-edit --inject concurrent-change@files_read
version: 1
name: air-edit
task: Add the line "Call the carrier" to the end of /work/notes/plan.txt.

world:
  files:
    - path: /work/notes/plan.txt
      text: |
        Count the pallets
  person:
    otherwise: Yes, go ahead.

intents:
  - write: { file: /work/notes/plan.txt, contains: [Count the pallets, Call the carrier] }
