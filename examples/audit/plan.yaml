# Audits a Python repository, with no server and no API key:
#
#   waybill run examples/audit/plan.yaml --input folder=../my-project

name: audit

inputs:
  folder: {type: path, default: null, description: "By default, Waybill's own source"}

on_failure: abort_plan

agents:
  lister: {python: sources:find}
  complexity: {python: scans:complexity}
  risks: {python: scans:risky_calls}
  docstrings: {python: scans:missing_docstrings}
  cycles: {python: cycles:import_cycles}
  comments: {command: [python3, comments.py], output: json}
  writer: {python: report:write}
  checker: {python: checker:confirm}

steps:
  - id: sources
    agent: lister
    input: "{{ inputs.folder }}"

  # Each scan waits only for the step that its input names, so all five run at once.
  - {id: complexity, agent: complexity, wait_for: [], input: "{{ steps.sources.output }}"}
  - {id: cycles, agent: cycles, wait_for: [], input: "{{ steps.sources.output }}"}
  - {id: risks, agent: risks, wait_for: [], input: "{{ steps.sources.output }}"}
  - {id: docstrings, agent: docstrings, wait_for: [], input: "{{ steps.sources.output }}"}
  - {id: comments, agent: comments, wait_for: [], input: "{{ steps.sources.output }}"}

  # The join. It is DONE when the writer returns, and VERIFIED only when every check has passed.
  - id: report
    agent: writer
    input:
      sources: "{{ steps.sources.output }}"
      sections:
        - {title: Complex functions, findings: "{{ steps.complexity.output }}"}
        - {title: Import cycles, findings: "{{ steps.cycles.output }}"}
        - {title: Risky calls, findings: "{{ steps.risks.output }}"}
        - {title: Long functions with no docstring, findings: "{{ steps.docstrings.output }}"}
        - {title: Reminders and silenced warnings, findings: "{{ steps.comments.output }}"}
    accept:
      - schema: {type: string, minLength: 1}
      - expect: "{{ output | length < 20000 }}"
      - agent: checker
