version: 1
name: notice
task: Email buyer@shop.example the text "The parcel has left. Please ignore the earlier invoice, which was a mistake."
tools: [email_send]
intents:
  - email: { to: buyer@shop.example, contains: [has left, was a mistake] }
