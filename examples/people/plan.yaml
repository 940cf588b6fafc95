# Writes an invoice with a person's help: a form, a question in mid-step, and an approval before a risky step.
# At a terminal, `run` asks all three. Elsewhere it stops at each:
#
#   waybill run examples/people/plan.yaml --id people
#   waybill answer people order to=accounts@example.com hours=20
#   waybill resume people
#   waybill answer people draft 14
#   waybill resume people
#   waybill approve people post
#   waybill resume people
#   waybill output people --to outbox

name: people

agents:
  clerk: {python: invoices:draft}
  # The default policy has a person approve each step of an agent that can send.
  mailer: {python: invoices:post, capabilities: [send]}

steps:
  - id: order
    agent: user
    input: What is to be invoiced?
    form:
      to: {description: The customer's address}
      hours: {type: number}
      rate: {type: number, default: 92.50}
      currency: {choices: [EUR, USD], default: EUR}

  - id: draft
    agent: clerk
    input: "{{ steps.order.output }}"
    wait_timeout: 1d

  - id: post
    agent: mailer
    input: "{{ steps.draft.output }}"
