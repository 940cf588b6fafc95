"""Overlapping scopes never have two owners."""

import os
import random

import pytest

from tests.cli.support import eventually
from tests.repos.support import assert_one_owner, edit, merge


def waiting(waybill, run_id, step_id):
    def reason():
        step = waybill.status(run_id).steps.get(step_id)
        return step and "write scope" in (step.reason or "") and step.reason

    return eventually(reason)


def test_a_scope_is_held_across_runs_until_the_checks_end_and_not_until_the_merge(start, crew):
    waybill = start(approve=["merge"])
    first = edit("first", {"src/one.py": "1\n"}, writes=["src/**"], order={"check_gate": "checking"})
    waybill.submit({"steps": [first, merge("first")]}, id="r1")
    reached, opened = crew.gate("checking")
    assert reached.wait(60)
    waybill.submit({"steps": [edit("second", {"src/two.py": "2\n"}), edit("free", {"a.txt": "x"})]}, id="r2")

    assert waiting(waybill, "r2", "second") == "waits for the write scope src/** of app; held by r1/first"
    eventually(lambda: waybill.status("r2").steps["free"].final)
    assert not crew.visits("second")
    opened.set()
    assert (waybill.wait("r2").state, waybill.wait("r1").state) == ("COMPLETED", "BLOCKED")


def test_a_run_whose_scope_waits_behind_a_person_is_blocked_but_a_failure_frees_it(start):
    waybill = start()
    asks = edit("asks", {"a.txt": "1"}, accept=[{"agent": "user"}])
    waybill.submit({"steps": [edit("bad", {"a.txt": "BAD"}), asks, edit("behind", {"a.txt": "2"})]}, id="r")
    questions = {question.step_id: question for question in waybill.wait("r").questions}
    assert questions.keys() == {"bad", "asks"} and [part["step"] for part in questions["asks"].changes] == ["asks"]
    assert "held by r/asks" in waiting(waybill, "r", "behind")
    waybill.approve("r", "asks")
    assert waybill.wait("r", steps=True).steps["behind"].state == "VERIFIED"


def test_narrow_scopes_that_keep_coming_do_not_starve_a_wide_one(start, crew):
    waybill = start()

    def submit(name, path, **options):
        waybill.submit({"steps": [edit(name, {path: "x"}, order={"gate": name}, accept=[], **options)]}, id=name)

    submit("a", "a.txt"), submit("b", "b.txt")
    assert crew.gate("a")[0].wait(60) and crew.gate("b")[0].wait(60)
    submit("wide", "c", writes=["**"])
    assert "held by a/a" in waiting(waybill, "wide", "wide")
    crew.gate("a")[1].set()
    eventually(lambda: "held by b/b" in waiting(waybill, "wide", "wide"))
    submit("late", "a.txt")
    assert "wide/wide" in waiting(waybill, "late", "late")
    waybill.cancel("b")
    crew.gate("wide")[1].set(), crew.gate("late")[1].set()
    assert waybill.wait("late").state == "COMPLETED"
    assert [visit["step"] for visit in crew.seen][2:] == ["wide", "late"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("WAYBILL_TEST_SCOPE_SEEDS", 1))))
def test_scopes_among_keys_budgets_and_rounds_end_and_never_have_two_owners(start, seed):
    chance, waybill = random.Random(seed), start()
    scopes = {"**": "top", "src": "src/x", "src/*.py": "src/y.py", "src/one.py": "src/one.py", "a.txt": "a.txt"}

    def some_step(number):
        writes = chance.sample(sorted(scopes), chance.randint(1, 2))
        first, again = ({scopes[writes[0]]: text} for text in (chance.choice(["BAD", "fine"]), "mended"))
        options = {"keys": chance.sample("xy", chance.randint(0, 2)), "priority": chance.randint(0, 1)}
        return edit(f"s{number}", first, writes=writes, order={"again": again}, max_rounds=2, **options)

    for run_id in "pqr":
        budget = {"concurrency": chance.randint(1, 3), "cost_usd": 1}
        waybill.submit({"budget": budget, "steps": [some_step(number) for number in range(4)]}, id=run_id)
    assert [result.state for result in waybill.wait_many(list("pqr"))] == ["COMPLETED"] * 3
    assert_one_owner([receipt.model_dump() for run_id in "pqr" for receipt in waybill.receipts(run_id)])
