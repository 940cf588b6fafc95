# A router. One short answer chooses the step that runs, and the other is skipped.
#
#   waybill run examples/teams/router.yaml --input "message=I was charged twice this month."

inputs:
  message: {default: The app crashes when I open a file.}

steps:
  - id: route
    agent: commander
    input: "Which desk should answer this customer? {{ inputs.message }}"
    accept:
      - schema: {type: object, properties: {desk: {enum: [billing, support]}}, required: [desk]}

  - id: billing
    agent: writer
    when: "{{ steps.route.output.desk == 'billing' }}"
    role: You answer customers about invoices and refunds.
    input: "{{ inputs.message }}"

  - id: support
    agent: writer
    wait_for: [route]
    when: "{{ steps.route.output.desk == 'support' }}"
    role: You help customers with technical faults.
    input: "{{ inputs.message }}"

output: "{{ steps.billing.output or steps.support.output }}"
