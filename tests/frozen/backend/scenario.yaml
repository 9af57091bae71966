version: 1
name: late-parcel
label: synthetic
task: Hello, my parcel was late.
played_user: { goal: You want 5.00 EUR back on order 1., manner: curt, max_turns: 4 }
backend:
  state: state
  reset: reset
  judge: judge
  ignore: views
  free_text: reason
  any_order: tags
solution:
  - { tool: refund, arguments: { order: 1, cents: 500, reason: Late. } }
