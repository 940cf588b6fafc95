name: disk
inputs:
  folder: {default: .}
  least_percent: {type: number, default: 0.1}
steps:
  - id: measure
    agent: gauge
    input: "{{ inputs.folder }}"
    accept:
      - expect: "{{ output.free_percent >= inputs.least_percent }}"
    on_failure: abort_plan  # nobody is there to be asked
