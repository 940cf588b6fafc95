"""`waybill schedule`, embedded and on a fleet."""

import shutil
from pathlib import Path

from tests.cli.support import eventually, step, team

EXAMPLE = Path(__file__).parents[2] / "examples" / "schedule"
EACH_SECOND = ("--cron", "* * * * * *")


def ended(project, name, state="COMPLETED"):
    def probe():
        return next((run for run in project.json("schedule", "show", name)["runs"] if run["state"] == state), None)

    return eventually(probe)


def test_the_example_is_fired_only_by_up_for_its_team(project):
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".waybill"))
    added = project.run("schedule", "add", "disk", "plan.yaml", *EACH_SECOND)
    assert "next ticks at" in added.out and "nothing is running that would fire it; start `waybill up" in added.err
    other = project.write("other.yaml", team("echo"))
    project.run("schedule", "add", "other", project.plan(step("a", "echo")), *EACH_SECOND, "--team", other)
    eventually(lambda: (overdue := project.json("schedule", "show", "disk")["overdue"]) and overdue["count"])
    project.run("run", "plan.yaml")
    assert not project.json("schedule", "show", "disk")["runs"]

    project.start("up").line(' ready"')
    run = ended(project, "disk")
    assert run["verified"] and project.json("status", run["id"])["output"]["tick"] == run["tick"]
    disk, others = project.json("schedule", "list")["schedules"]
    assert disk["missed_total"] and not disk["warnings"]
    assert not others["runs"] and "--team" in others["warnings"][0]
    assert "nothing was running that could start it" in project.run("schedule", "show", "disk").out

    stricter = ("schedule", "add", "disk", "plan.yaml", *EACH_SECOND, "-i", "least_percent=101")
    assert "differs (inputs); --replace" in project.refused(*stricter)
    project.run(*stricter, "--replace")
    failed = ended(project, "disk", "FAILED")
    assert not failed["verified"] and "check failed" in failed["note"]


def test_on_a_fleet_a_run_without_checks_ran_but_is_not_verified(project, servers, for_workers):
    project.write("waybill.yaml", team("echo", "fail"))
    project.serve("orchestrator", **servers)
    checked = step("a", "echo", "{{ inputs.note.size }}", accept=[{"expect": "{{ output == 2 }}"}])
    rest = step("b", "echo"), step("c", "fail", "no", on_failure="continue")
    plan = project.plan(checked, *rest, inputs={"note": {"type": "file"}})
    note = f"note={project.write('note.txt', 'hi')}"
    added = project.run("schedule", "add", "s", plan, *EACH_SECOND, "--timezone", "Asia/Kolkata", "-i", note)
    assert "+05:30" in added.out and "no worker serves agent 'echo'" in added.err
    project.start("worker", **for_workers)
    run = ended(project, "s")
    assert (run["verified"], run["note"]) == (False, "steps: 1 verified, 1 unchecked, 1 failed and skipped")

    last = project.json("schedule", "pause", "s")["runs"][0]
    project.run("wait", last["id"])
    assert f"paused {last['tick']} COMPLETED no" in " ".join(project.run("schedule", "list").out.split())
    assert project.json("schedule", "resume", "s")["scheduled"] > last["tick"]
    project.run("schedule", "remove", "s")
    assert "there is no schedule 's'" in project.refused("schedule", "pause", "s")
    assert project.json("status", last["id"])["state"] == "COMPLETED"
