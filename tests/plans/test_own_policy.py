"""A plan's own `policy` has no effect under another team, which must not then run its risky steps unasked."""

from tests.cli.support import project_in, step


def test_another_team_does_not_drop_an_approval(tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        agents = {"count": {"python": "tools:count", "capabilities": ["publish"]}}
        project.write("waybill.yaml", {"agents": agents})
        plan = project.plan(step("a", "count", "a"), agents=agents, policy={"approve": ["publish"]})
        assert "lets 'count' work unasked" in project.refused("run", plan, "--team", "waybill.yaml")
        project.serve("up")
        for command in (["submit", plan], ["schedule", "add", "nightly", plan, "--cron", "* * * * *"]):
            assert "lets 'count' work unasked" in project.refused(*command)
        assert not project.json("status")["runs"] and not project.started
        project.run("submit", project.plan(step("a", "count", "a"), agents=agents, policy={"approve": ["deploy"]}))
