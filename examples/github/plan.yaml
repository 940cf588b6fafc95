# Fixes the open issues that have a label, and opens a pull request for each. See README.md.
name: github-issues
agents:
  issues: {python: "github_agents:open_issues", env: [GH_TOKEN]}
  coder:
    cli: claude
    capabilities: [read, edit]
    allow: [make test]
    instructions: Begin your last message with a commit subject, then say what you changed and why.
  reviewer: {cli: codex, capabilities: [read]}
  tests: {command: [make, test]}
  pulls: {python: "github_agents:open_pull_request", env: [GH_TOKEN]}
repos:
  app: {url: "git@github.com:OWNER/NAME.git"}
inputs:
  repository: {description: "OWNER/NAME, as in the url above"}
  label: {default: waybill}
budget: {cost_usd: 20}
steps:
  - id: read
    agent: issues
    input: {repository: "{{ inputs.repository }}", label: "{{ inputs.label }}"}
  - id: issues
    for_each: "{{ steps.read.output }}"
    steps:
      - id: fix
        agent: coder
        repo: app
        writes: [src, tests]
        input: "Resolve this issue, with a test.\n\n{{ item.title }}\n\n{{ item.body }}"
        accept: [{agent: tests}, {agent: reviewer}]
        max_rounds: 3
      - id: push  # waits for your approval
        agent: merge
        from: fix
        into: "waybill/issue-{{ item.number }}"
      - id: pull
        agent: pulls
        input:
          repository: "{{ inputs.repository }}"
          branch: "waybill/issue-{{ item.number }}"
          title: "{{ item.title }}"
          body: "{{ steps.fix.output }}\n\nCloses #{{ item.number }}"
