# A pipeline. Each step gets only the result of the one before it, and a role for that step.
#
#   waybill run examples/teams/pipeline.yaml

inputs:
  topic: {default: why backups need testing}

steps:
  - {id: outline, agent: writer, role: You outline articles in three points., input: "{{ inputs.topic }}"}
  - {id: draft, agent: writer, role: You turn an outline into one paragraph., input: "{{ steps.outline.output }}"}
  - id: edit
    agent: writer
    role: You cut a text to 60 words or fewer.
    input: "{{ steps.draft.output }}"
    accept:
      - expect: "{{ output | split | length <= 60 }}"
    max_rounds: 2
