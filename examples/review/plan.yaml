# Darkens a text colour until a checker finds it readable on white. Each failed check sends it back with the finding.
#
#   waybill run examples/review/plan.yaml --id review
#
# Four rounds are too few for yellow, so a person decides:
#
#   waybill run examples/review/plan.yaml --id yellow --input colour=ffff00
#   waybill answer yellow colour retry
#   waybill resume yellow

name: review

inputs:
  colour: {default: 3399ff, description: "Six hexadecimal digits"}

agents:
  designer: {python: colours:design}
  contrast: {python: colours:check_contrast}

steps:
  - id: colour
    agent: designer
    input: "{{ inputs.colour }}"
    accept:
      - schema: {type: string, pattern: "^[0-9a-f]{6}$"}
      - agent: contrast
    max_rounds: 4
    decider: user
