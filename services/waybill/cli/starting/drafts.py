"""The text of the files that `init` writes."""

import json
import shlex
from string import Template

from waybill.cli.starting.suites import Tests

SESSION = "me: {interactive: true, capabilities: [read, edit]}"
_TEAM = Template("""\
# What each agent executes and may do. After a change, run `waybill doctor`.
agents:
  triager:
    cli: $coder
    capabilities: [read]
  coder:
    cli: $coder
    capabilities: [read, edit]
${allow}\
    instructions: Begin your last message with a commit subject, then say what you changed and why.
  reviewer:
    cli: $reviewer
    capabilities: [read]
${tests}${session}\
repos:
  app:
    url: $url
$setup""")

_PLAN = Template("""\
# waybill run $file --input issues='["First issue", "Second issue"]'
name: fix-issues
inputs:
  issues: {type: json, description: "A list, of texts or of objects such as gh prints"}
budget: {cost_usd: 20}
steps:
  - id: issues
    for_each: "{{ inputs.issues }}"
    steps:
      - id: triage
        agent: triager
        repo: app
        input: |
          Work out how to resolve this issue. Give the `approach`, and in `writes` every file or folder
          that the fix and its tests may have to change, from the repository's root.

          {{ item }}
        accept:
          - schema:
              type: object
              required: [approach, writes]
              properties: {approach: {type: string}, writes: {type: array, minItems: 1, items: {type: string}}}
        max_rounds: 2
      - id: implement
        agent: coder
        repo: app
        writes: "{{ steps.triage.output.writes }}"  # issues that share a path take turns
        input: |
          Resolve this issue, with a test.

          {{ item }}

          A suggested approach: {{ steps.triage.output.approach }}
        accept: [$checks{agent: reviewer}]
        max_rounds: 3
        timeout: 1h
      - id: merge  # into the branch waybill/RUN, once you approve
        agent: merge
        from: implement
$merge_checks""")


def _flow(value: object) -> str:
    """JSON is YAML, and needs no thought about quoting."""
    return json.dumps(value, ensure_ascii=False)


def team(coder: str, reviewer: str, url: str, tests: Tests | None, *, has_session: bool = False) -> str:
    allowed = tests and coder == "claude" and f"    allow: {_flow([shlex.join(tests.command)])}\n"
    return _TEAM.substitute(
        coder=coder,
        reviewer=reviewer,
        url=_flow(url),
        allow=allowed or "",
        tests=f"  tests:\n    command: {_flow(tests.command)}\n" if tests else "",
        session=f"  {SESSION}\n" * has_session,
        setup=f"    setup: {_flow(tests.setup)}\n" if tests and tests.setup else "",
    )


def plan(file: str, has_tests: bool) -> str:
    merge_checks = "        accept: [{agent: tests}]  # on the merged tree\n"
    return _PLAN.substitute(file=file, checks="{agent: tests}, " * has_tests, merge_checks=merge_checks * has_tests)
