"""Effects, checkpoints, delegation and hand-off, by real Python and command agents."""

import pytest

from tests.fleet.plans import await_death, does, executions, step

# Parts of a command agent's script.
MAKE = "echo $WAYBILL_RUN_ID k $WAYBILL_EPOCH >>effects"
ACT = f"sh -c '{MAKE}; echo made k'"
ACT_AND_STOP = f"sh -c '{MAKE}; touch gates/$WAYBILL_RUN_ID.go.reached; sleep 600'"
LOOK_UP = """--lookup "sh -c 'grep -q ^$WAYBILL_RUN_ID effects && echo made k'" """

CUT_SHORT = {
    "recorded": step("a", does("effect", key="k", pause="after")),
    "happened": step("a", does("effect", key="k", pause="unrecorded")),
    "never happened": step("a", does("effect", key="k", pause="inside")),
    "idempotent": step("a", does("effect", key="k", pause="inside", idempotent=True)),
    "found": step("a", does("effect", key="k", pause="unrecorded", look_up=True)),
    "not found": step("a", does("effect", key="k", pause="inside", look_up=True)),
    "checkpoint": step("a", does("count", to=5, pause_at=3)),
    "command recorded": step("a", f"waybill step effect k -- {ACT}; [ $WAYBILL_ATTEMPT = 2 ] || gate go", "shell"),
    "command found": step("a", f"waybill step effect k {LOOK_UP} -- {ACT_AND_STOP}", "shell"),
    "command checkpoint": step(
        "a", "waybill step restore; [ $WAYBILL_ATTEMPT = 2 ] || { waybill step checkpoint half; gate go; }", "shell"
    ),
}


@pytest.fixture(scope="module")
def cut_short(shared_fleet):
    """A run for each case, whose worker was killed while its first attempt stood at the gate."""
    (worker,) = shared_fleet.scale(workers=1)
    runs = {case: shared_fleet.api.submit(each) for case, each in CUT_SHORT.items()}
    for run in runs.values():
        shared_fleet.facts.await_gate(run)
    worker.kill()
    shared_fleet.scale(workers=1)
    return runs


@pytest.mark.parametrize("case", ["recorded", "found", "command recorded", "command found", "idempotent"])
def test_an_effect_that_is_recorded_found_or_idempotent_needs_nobody_after_a_killed_worker(fleet, cut_short, case):
    run = cut_short[case]
    assert fleet.api.wait(run)["output"] == "made k"
    assert fleet.facts.effect_keys(run) == ["k"]
    assert executions(fleet, run) == {"a": 2}


@pytest.mark.parametrize(
    ("case", "made", "answer"),
    [("happened", ["k"], "done made k"), ("never happened", [], "retry"), ("not found", [], "retry")],
)
def test_an_effect_of_unknown_outcome_blocks_for_a_person(fleet, cut_short, case, made, answer):
    """A look-up that finds nothing settles nothing either: for all that anyone knows, the first process lives."""
    run = cut_short[case]
    (question,) = fleet.api.wait(run, "BLOCKED")["questions"]
    assert "effect 'k'" in question["text"]
    assert fleet.facts.effect_keys(run) == made
    fleet.api.call("answer", run_id=run, step_id=question["step_id"], text=answer)
    assert fleet.api.wait(run)["output"] == "made k"
    assert fleet.facts.effect_keys(run) == ["k"]


def test_a_step_resumes_from_its_checkpoint_after_a_killed_worker(fleet, cut_short):
    assert fleet.api.wait(cut_short["checkpoint"])["output"] == 5
    assert fleet.facts.effect_keys(cut_short["checkpoint"]) == list("01234")
    assert fleet.api.wait(cut_short["command checkpoint"])["output"] == "half"


def test_an_aborted_plan_undoes_its_effects_once_and_newest_first(fleet):
    fleet.scale(workers=1)
    run = fleet.api.submit(
        step("a", does("effect", key="first", undo=True)),
        step("b", does("effect", key="kept"), wait_for=["a"]),
        step("c", does("effect", key="second", undo=True), wait_for=["b"]),
        step("d", does("fail"), wait_for=["c"], on_failure="abort_plan"),
    )
    assert "it went wrong" in fleet.api.wait(run, "FAILED")["error"]
    assert fleet.facts.effect_keys(run) == ["first", "kept", "second", "undo-second", "undo-first"]


def test_with_one_slot_a_step_delegates_to_its_own_agent_while_another_waits_for_a_person(fleet):
    fleet.scale(workers=1)
    asking = fleet.api.submit(step("a", does("delegate", tasks=[["user", "May I?"]]), "solo"))
    (question,) = fleet.api.wait(asking, "BLOCKED")["questions"]
    inner = does("delegate", tasks=[["solo", {"value": 2}]])
    run = fleet.api.submit(step("a", does("delegate", tasks=[["solo", {"value": 1}], ["solo", inner]]), "solo"))

    assert fleet.api.wait(run)["output"] == [1, [2]]
    assert executions(fleet, run) == {"a": 2, "a:1": 1, "a:2": 2, "a:2:1": 1}
    fleet.api.call("answer", run_id=asking, step_id=question["step_id"], text="approve")
    assert fleet.api.wait(asking)["output"] == [True]


def test_python_and_command_agents_delegate_and_hand_off_to_each_other(fleet):
    fleet.scale(workers=1)
    task = """work --json '{"value": "from python"}'"""
    run = fleet.api.submit(
        step("python-delegates", does("delegate", tasks=[["shell", "echo from a command"]])),
        step("command-delegates", f"waybill step delegate {task}", "shell"),
        step("python-hands-off", does("hand_off", to="shell", input="echo from a command")),
        step("command-hands-off", f"waybill step handoff {task}; echo never", "shell"),
    )
    assert {name: (each["agent"], each["output"]) for name, each in fleet.api.wait(run)["steps"].items()} == {
        "python-delegates": ("work", ["from a command"]),
        "python-delegates:1": ("shell", "from a command"),
        "command-delegates": ("shell", "from python"),
        "command-delegates:1": ("work", "from python"),
        "python-hands-off": ("shell", "from a command"),
        "command-hands-off": ("work", "from python"),
    }
    assert len(fleet.facts.starts(run)) == 4 * 2 + 2


def test_cancel_reaches_children_and_kills_their_processes(fleet):
    fleet.scale(workers=1)
    script = "trap '' TERM; sleep 600 & echo $! >gates/$WAYBILL_RUN_ID.child; gate go"
    run = fleet.api.submit(
        step("python", does("hold", gate="python")),
        step("parent", does("delegate", tasks=[["shell", script]])),
        step("later", wait_for=["python"]),
    )
    for gate in ("python", "go"):
        fleet.facts.await_gate(run, gate)
    child = int((fleet.folder / "gates" / f"{run}.child").read_text())
    fleet.cli("cancel", run)

    await_death(child, *(fleet.facts.await_starts(run, step=name).pid for name in ("python", "parent:1")))
    assert {each["state"] for each in fleet.api.wait(run, "CANCELLED")["steps"].values()} == {"CANCELLED"}
    assert executions(fleet, run) == {"python": 1, "parent": 1, "parent:1": 1}
