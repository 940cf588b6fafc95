name: Fix double charges
goal: Find why some customers are charged twice, mend it, and tell them.
budget: {cost_usd: 5, tokens: 900000}
steps:
  - {id: triage, title: Triage the reports, agent: scout, input: Collect this week's reports of a double charge.}
  - id: read
    title: Read each report
    agent: reader
    for_each: "{{ steps.triage.output }}"
    accept: [{expect: "{{ output.cause is string }}"}]
  - id: fix
    title: Make retries safe
    agent: coder
    repo: shop
    writes: ["billing/**"]
    input: A retry after a timeout charges the card again. Make it safe, and keep the tests green.
    accept: [{agent: tests}]
  - id: notice
    title: Draft the notice
    agent: writer
    wait_for: [read]
    input: Write to the customers who were charged twice.
    accept: [{agent: editor}]
    max_rounds: 2
  - {id: replay, title: Replay last week, agent: bench, wait_for: [fix], input: 7 days}
  - {id: land, title: Merge the fix, agent: merge, from: fix, wait_for: [fix]}
  - {id: send, title: Send the notice, agent: user, wait_for: [land, notice, replay], input: "Send the notice?"}
