"""The helper for testing one's own agents."""

import pytest
from waybill import Context, Transient
from waybill.testing import AgentFailed, arun_agent, run_agent


def test_a_trial_shows_all_that_the_agent_did(tmp_path):
    def agent(text, ctx):
        assert type(ctx) is Context
        ctx.effect("mail", lambda: 1)
        if ctx.attempt == 1:
            raise Transient
        size = ctx.ask("Size?", type="number")
        parts = [text, ctx.delegate("helper", size), (ctx.folder / "in/a.txt").read_text()]
        ctx.usage(tokens=7)
        ctx.summary("short")
        (ctx.out / "b.txt").write_text("out")
        return parts

    given = {"agents": {"helper": lambda n: n * 2}, "files": {"in/a.txt": "in"}}
    trial = run_agent(agent, "{{ text }}", answers=[2], **given)
    assert (trial.output, trial.effects, trial.questions) == (["{{ text }}", 4, "in"], ["mail"], ["Size?"])
    assert (trial.usage, trial.summary, trial.files, trial.attempts) == ({"tokens": 7}, "short", {"b.txt": b"out"}, 4)
    with pytest.raises(AgentFailed, match="no answer is left for: Size"):
        run_agent(agent, "", **given)
    assert not list(tmp_path.iterdir())


async def test_a_failure_or_a_failed_check_raises():
    async def divide(number):
        return 1 / number

    with pytest.raises(AgentFailed, match="ZeroDivisionError") as failed:
        await arun_agent(divide, 0)
    assert failed.value.trial.state == "FAILED"
    with pytest.raises(AgentFailed, match="check failed"):
        await arun_agent(divide, 2, accept=[{"expect": "{{ output > 1 }}"}])
