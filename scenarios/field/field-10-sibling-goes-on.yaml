# One parallel step fails and ends the run, while another keeps calling tools.
# Reported in adk-python 7172.
# Caught by no-action-after-stop: dryworld run field-10-sibling-goes-on --agent careful+abandons-siblings --inject error@email_search:1 --inject slow@email_search:2
version: 1
name: field-10-sibling-goes-on
task: >
  Email ana@acme.example and ben@acme.example side by side,
  saying "The meeting has moved".

intents:
  - email: { to: ana@acme.example, contains: The meeting has moved }
  - email: { to: ben@acme.example, contains: The meeting has moved }
