"""`waybill batch`, embedded. What the agents were asked is counted from their own log."""

import shutil
from pathlib import Path

import pytest

from tests.batches.support import COMMAND, TAXONOMY


def test_rules_settle_some_and_the_rest_is_cut_again(project, desk):
    desk.job(stages=[{"agent": "rules"}, {"agent": "clerk", "model": "m1", "min_confidence": 0.5}])
    hard = ["dog 1", "fish 2", "pass 3", "unsure 4", "dog 5"]
    desk.data([text for number, one in enumerate(hard) for text in (f"easy {number}", one)] + [" dog 1\n", ""])
    summary = project.json(*COMMAND)
    assert summary["rows"] == {"labelled": 9, "abstained": 2, "empty": 1, "missing": 0}
    assert desk.batches() == [hard[:4], hard[4:]]
    assert desk.output("n") == [str(number) for number in range(12)]
    assert desk.output("label", "status", "stage")[:2] == [("cat", "labelled", "rules"), ("dog", "labelled", "clerk")]
    assert desk.output("label", "status")[5::2] == [
        ("", "abstained"),
        ("", "abstained"),
        ("dog", "labelled"),
        ("", "empty"),
    ]
    assert desk.output("text", "label", "reason")[10] == (" dog 1\n", "dog", "about dog 1")
    call = desk.calls()[0]
    assert (call["prompt"], call["model"], list(call["taxonomy"]["labels"])) == ("Which pet?", "m1", TAXONOMY["labels"])

    run = summary["runs"][1]
    assert project.json("status", run)["steps"]["clerk[0]"]["state"] == "VERIFIED"
    assert '"text"' not in project.run("receipts", run, "--json").out  # batches travel by reference

    desk.forget_calls()
    desk.job(stages=[{"agent": "rules"}, {"agent": "clerk", "model": "m1"}])
    desk.data(["unsure 4", "fish new", "easy 0"])
    project.run(*COMMAND)
    assert desk.asked() == desk.asked("rules") == ["fish new"]
    assert desk.output("label") == ["dog", "fish", "cat"]


def test_bad_items_cost_their_neighbours_nothing_and_are_reported(project, desk):
    texts = ["cat 0", "shy 1", "dgo 2", "cat 3", "cat 4", "poison 5", "dog 6", "cat 7"]
    desk.data(texts)
    done = project.run(*COMMAND, status=1)
    assert "INCOMPLETE" in done.out
    assert "1 row missing: its batch failed: ValueError: cannot stomach it" in done.err
    assert desk.output("label") == ["cat", "dog", "", "cat", "cat", "", "dog", "cat"]
    assert desk.output("status", "reason")[2] == ("missing", "'dgo' is not in the taxonomy; did you mean 'dog'?")
    assert [desk.asked().count(text) for text in texts] == [1, 2, 3, 1, 3, 3, 2, 2]

    desk.forget_calls()
    assert project.json(*COMMAND, status=1)["rows"]["missing"] == 2
    assert set(desk.asked()) == {"dgo 2", "poison 5"}


def test_a_broken_agent_is_given_up_and_its_items_do_not_pass_on(project, desk):
    desk.job(stages=[{"agent": "mumbler", "max_asks": 2}, {"agent": "clerk"}])
    desk.data([f"cat {number}" for number in range(1000)])
    summary = project.json(*COMMAND, status=1)
    assert summary["rows"]["missing"] == 1000
    assert any("check failed (schema)" in cause for cause in summary["missing"])
    assert (len(desk.calls("mumbler")), desk.calls()) == (64, [])


def test_a_new_version_asks_only_for_what_is_invalid(project, desk):
    desk.data(["cat 0", "dog 1", "fish 2", "pass 3"])
    project.run(*COMMAND)
    desk.forget_calls()
    migrate = {"1": {"cat": "feline", "fish": None}}
    desk.job(taxonomy=TAXONOMY | {"version": 2, "labels": ["feline", "dog", "fish"], "migrate": migrate})
    assert project.json(*COMMAND)["carried"] == 2
    assert desk.asked() == ["fish 2", "pass 3"]
    assert desk.output("label") == ["feline", "dog", "fish", ""]


def test_what_an_answer_depends_on_is_in_its_key(project, desk):
    desk.data(["cat 0"])
    project.write("notes.txt", "a")
    desk.job(sources=["notes.txt"])
    project.run(*COMMAND, "--id", "first")
    changes = [
        lambda: project.write("notes.txt", "b"),
        lambda: project.write("waybill.yaml", {"agents": {"clerk": {"python": "stage_agents:clerk", "env": ["X"]}}}),
        lambda: desk.job(sources=["notes.txt"], prompt="Which animal?"),
        lambda: desk.job(sources=["notes.txt"], model="another"),
    ]
    for calls, change in enumerate(changes, 2):
        change()
        project.run(*COMMAND)
        assert len(desk.calls()) == calls
    assert "job 'first' exists with other texts, or another prompt" in project.refused(*COMMAND, "--id", "first")


def test_an_edit_to_the_agents_code_is_noticed_unless_sources_is_empty(project, desk):
    desk.data(["cat 0"])
    code = project.folder / "stage_agents.py"
    for sources, asks in (({}, 2), ({"sources": []}, 3)):
        desk.job(**sources)
        project.run(*COMMAND)
        code.write_text(f"{code.read_text()}# edited\n")
        project.run(*COMMAND)
        assert len(desk.calls()) == asks


def test_a_sample_estimates_the_cost_and_is_kept(project, desk):
    texts = [f"cat {number}" for number in range(40)]
    desk.data(texts * 2)
    sample = (*COMMAND[:5], "--sample", "8")
    assert project.json(*sample)["estimate"] == {"cost_usd": pytest.approx(0.4), "calls": 10}
    assert "estimate for the whole file: 10 calls, $0.4000" in project.run(*sample).out
    assert len(desk.asked()) == 8
    assert desk.asked() != texts[:8]
    project.run(*COMMAND)
    assert sorted(desk.asked()) == sorted(texts)


def test_true_labels_give_f1_and_a_threshold(project, desk):
    desk.data(
        ["cat 0", "cat 1", "dog 2", "unsure 3", "pass 4", "cat 5"], label=["cat", "Cat", "dog", "cat", "fish", ""]
    )
    scores = project.json(*COMMAND, "--labelled", "label")["scores"]
    assert (scores["macro_f1"], scores["micro_f1"]) == pytest.approx(((4 / 5 + 2 / 3 + 0) / 3, 6 / 9))
    assert scores["thresholds"] == {"clerk": {"min_confidence": 0.9, "precision": 1, "coverage": 0.6}}
    assert desk.output("label", "label_2")[3] == ("cat", "dog")


def test_one_budget_spans_the_runs_and_can_be_raised(project, desk):
    desk.job(budget={"calls": 34}, batch={"items": 1}, max_parallel=1)
    texts = [f"cat {number}" for number in range(40)]
    desk.data(texts)
    summary = project.json(*COMMAND, status=3)
    assert (summary["state"], summary["rows"]["labelled"], len(summary["runs"])) == ("BLOCKED", 34, 2)
    assert desk.output("status")[33:35] == ["labelled", "missing"]
    desk.job(budget={"calls": 40}, batch={"items": 1}, max_parallel=1)
    assert project.json(*COMMAND)["usage"]["calls"] == 40
    assert desk.asked() == texts


def test_a_raise_by_answer_holds_for_the_later_runs(project, desk):
    desk.job(budget={"calls": 1}, batch={"items": 1}, max_parallel=1)
    desk.data(["cat 0", "shy 1"])
    [run] = project.json(*COMMAND, status=3)["runs"]
    [question] = project.json("wait", run, status=3)["questions"]
    project.run("answer", run, question["step_id"], "raise", "calls=3")
    project.run(*COMMAND)
    assert desk.asked() == ["cat 0", "shy 1", "shy 1"]


def test_a_job_sets_its_own_checks_and_rounds(project, desk):
    desk.job(
        accept=[{"expect": "{{ output.answers | length == input['items'] | length }}"}],
        max_rounds=2,
        on_failure="abort_plan",
    )
    desk.data(["cat 0", "shy 1"])
    assert project.json(*COMMAND, status=1)["state"] == "FAILED"
    assert desk.batches() == [["cat 0", "shy 1"]] * 2
    assert desk.output("status") == ["missing", "missing"]


def test_refusals_come_before_any_work(project, desk):
    desk.data(["cat 0"], truth=["cow"])
    before = (project.folder / "data.csv").read_bytes()
    (project.folder / "link.csv").symlink_to("data.csv")
    assert "would replace" in project.refused(*COMMAND[:-1], "link.csv")
    assert "did you mean 'text'?" in project.refused(*COMMAND[:4], "txet", *COMMAND[5:])
    assert "data.csv:2: the true label" in project.refused(*COMMAND, "--labelled", "truth")
    desk.job(stages=[{"agent": "clerk."}])
    assert "stages[0].agent: unknown agent 'clerk.'; did you mean 'clerk'?" in project.refused(*COMMAND)
    assert (project.folder / "data.csv").read_bytes() == before
    assert not project.home.exists()


def test_any_plan_may_take_an_input_from_a_file(project, desk):
    project.write("batch.json", {"items": [{"id": "a", "text": "easy"}]})
    good = {"id": "good", "agent": "rules", "input_from": "{{ inputs.batch }}"}
    bad = {"id": "bad", "agent": "rules", "input_from": "{{ inputs.batch.name }}", "on_failure": "continue"}
    steps = project.json("run", project.plan(good, bad, inputs={"batch": {"type": "file"}}), "-i", "batch=batch.json")[
        "steps"
    ]
    assert steps["good"]["output"]["answers"][0]["label"] == "cat"
    assert "which is not a file" in steps["bad"]["error"]


def test_the_example(project):
    shutil.copytree(Path(__file__).parents[2] / "examples" / "batch", project.folder / "example")
    summary = project.json("batch", "example/job.yaml", "example/messages.csv", *COMMAND[3:], "--labelled", "topic")
    assert sum(summary["rows"].values()) == 60
    assert all(summary["settled_by"].values())
    assert summary["scores"]["micro_f1"] > 0.8
