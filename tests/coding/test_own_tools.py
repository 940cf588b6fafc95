"""The real `claude` and `codex` load Waybill's MCP server, and reach their own attempt through it."""

import os

import pytest

from tests.models.server import Reply, call

MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-5.5"}


@pytest.mark.parametrize("cli", MODELS)
async def test_it_delegates_and_hands_off_where_its_entry_allows(cli, bench, model):
    def use(tool, **arguments):
        return (
            call(f"mcp__waybill__{tool}", **arguments)
            if cli == "claude"
            else Reply(calls=((tool, arguments),), namespace="mcp__waybill")
        )

    def script(request):
        if "FROM THE CHILD" in request.history:
            return use("hand_off", agent="closer", input="passed on")
        if "may not pass work" in request.history:
            return use("delegate", tasks=[{"agent": "shout", "input": "from the child"}])
        if len(model.requests) > 4:
            return "gave up"
        return use("delegate", tasks=[{"agent": "closer", "input": "not allowed"}])

    model.always(script)
    del os.environ["PYTHONPATH"]  # with which the other tests hide the extra `mcp`
    team = {
        "coder": {"cli": cli, "model": MODELS[cli], "delegate_to": ["shout"], "handoff_to": ["closer"]},
        "shout": {"command": ["tr", "a-z", "A-Z"]},
        "closer": {"command": ["cat"]},
    }
    result = await bench.run(team, {"id": "a", "agent": "coder"})
    assert (result.output, result.steps["a"].agent) == ("passed on", "closer"), model.requests[-1].history[-900:]
