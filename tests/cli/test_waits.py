"""Why steps wait, and how a run ended, in `status`."""

from tests.cli.support import eventually, step, team


def rows(project, run_id):
    """The first line that starts with each word."""
    lines = reversed(project.run("status", run_id).out.splitlines())
    return {line.split()[0]: " ".join(line.split()[1:]) for line in lines}


def test_a_dead_process_does_not_keep_its_key(project):
    first = project.start("run", project.plan(step("a", "gate", "a", keys=["db"])), "--id", "first")
    project.at_gate("a")
    second = project.start("run", project.plan(step("b", "count", "b", keys=["db"])), "--id", "second")
    second.line("run second")
    assert "waits for key 'db', which allows 1 at once, to be free; held by first/a" in rows(project, "second")["b"]
    assert project.started == ["a"]
    first.kill()
    assert second.ends().out == "b\n"
    assert project.json("status", "first")["undriven"] and project.started == ["a", "b"]
    project.open_gate("a")
    assert project.run("resume", "first").out == "a\n"


def test_each_wait_has_its_reason(project):
    others = {"slow": {"python": "tools:echo", "limit": {"rate": "1/h"}}, "shaky": {"command": ["sh", "-c", "exit 75"]}}
    never = [{"expect": "{{ output == 'right' }}"}]
    steps = [
        {"id": "rated", "agent": "slow", "for_each": [1, 2]},
        step("delayed", "shaky", retry_delay="1h"),
        step("reviewed", "echo", "wrong", accept=never, max_rounds=2),
        step("judged", "fail", "no", decider="judge"),
    ]
    (project.folder / "judge.py").write_text("import tools\ndef judge(_, ctx):\n    return tools.gate('judge', ctx)\n")
    project.write("waybill.yaml", team(**others, judge={"python": "judge:judge"}))
    project.start("run", project.plan(*(each | {"wait_for": []} for each in steps), step("last", "echo")), "--id", "r")
    project.at_gate("judge")
    expected = {
        "rated[1]": "; not before 20",
        "delayed": "retries in",
        "reviewed": "round 2; sent back: {{ output == 'right' }} is false",
        "judged": "being decided by judge@",
        "last": "waits for judged",
    }
    eventually(lambda: (found := rows(project, "r")) and all(expected[name] in found[name] for name in expected))


def test_what_was_accepted_tolerated_or_stopped_is_said(project):
    (project.folder / "x.mended").touch()
    plan = project.plan(
        {"id": "each", "agent": "flaky", "for_each": ["x", "y"], "tolerate": "50%"},
        step("weak", "echo", 1, accept=[{"expect": "{{ output == 2 }}"}]),
        step("look", "echo", 0, stop=[{"when": "{{ output == 0 }}", "reason": "nothing to do"}]),
        step("never", "echo"),
    )
    project.run("run", plan, "--id", "r", status=3)
    project.run("answer", "r", "weak", "accept")
    assert "run r COMPLETED: stopped by look: nothing to do" in project.run("resume", "r").err
    found = rows(project, "r")
    assert found["run"] == "r: COMPLETED: stopped by look: nothing to do" and "1 failed item tolerated" in found["each"]
    assert found["weak"].startswith("DONE (unverified)") and "though its check failed" in found["weak"]
