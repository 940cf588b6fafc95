# A writer and a reviewer. The findings go back to the writer, twice at most; then the commander decides.
#
#   waybill run examples/teams/review.yaml

inputs:
  task: {default: "Explain what a message queue is, in two sentences."}

steps:
  - id: write
    agent: writer
    input: "{{ inputs.task }}"
    accept:
      - agent: reviewer
    max_rounds: 3
