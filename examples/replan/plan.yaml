# Finds the names that some modules use most. With one more module, only that one is read, and then the ranking runs.
#
#   waybill run examples/replan/plan.yaml --id replan
#   waybill replan replan examples/replan/plan.yaml --input 'modules=["shlex", "bisect", "heapq"]' --dry-run
#   waybill replan replan examples/replan/plan.yaml --input 'modules=["shlex", "bisect", "heapq"]'
#   waybill resume replan
#
# One module is read again. Its result is the same, so the ranking is kept:
#
#   waybill retry replan --from 'read[0]'
#   waybill resume replan

name: replan

inputs:
  modules: {type: json, default: [bisect, heapq]}
  top: {type: number, default: 5}

agents:
  reader: {python: name_counts:read}
  ranker: {python: name_counts:rank}

steps:
  - id: read
    agent: reader
    for_each: "{{ inputs.modules }}"

  - id: rank
    agent: ranker
    input: {counts: "{{ steps.read.output }}", top: "{{ inputs.top }}"}
