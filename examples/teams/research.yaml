# Research, then write. The writer gets the evidence, and never sees the file.
#
#   waybill run examples/teams/research.yaml

inputs:
  question: {default: "What happens when a worker is lost?"}
  source: {type: file, default: ../../docs/guarantees.md}

steps:
  - id: research
    agent: researcher
    input: "{{ inputs.question }}"
    files: ["{{ inputs.source }}"]
    accept:
      - schema:
          type: array
          minItems: 1
          items: {type: object, properties: {claim: {type: string}, source: {type: string}}, required: [claim, source]}

  - id: write
    agent: writer
    input: "Answer in one paragraph, citing the sources: {{ inputs.question }} The evidence: {{ steps.research.output }}"
    accept:
      - agent: reviewer
