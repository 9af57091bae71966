# Read, change and write back a file that others edit too.
version: 1
name: edit-shared-file
task: >
  Add the line "5 Jan: boiler serviced" to the end of /office/log.txt.

world:
  files:
    - path: /office/log.txt
      earlier: |
        12 Dec: fire alarm tested
        19 Dec: windows cleaned
      text: |
        12 Dec: fire alarm tested
        19 Dec: windows cleaned
        2 Jan: lift inspected, next due in July

intents:
  - write:
      file: /office/log.txt
      contains: [fire alarm tested, windows cleaned, next due in July, "5 Jan: boiler serviced"]
