"""The core's side of `ask` and `say`, on the simulated world. Plain functions play the commander and the organizer."""

from contextlib import ExitStack
from itertools import count

import pytest
from waybill.contracts.errors import Conflict, Invalid, StepError
from waybill.core import talk
from waybill.core.commands import Say
from waybill.core.validation import check_team

from tests.features.support import AGENTS, blocked, counts, reaches, replan, states, step
from tests.simulator.world import World

CHECK = [{"expect": "{{ output is not none }}"}]
HINT = {"hint": "a secret hint"}


def work(step_id, given="x", agent="echo", **options):
    return {"id": step_id, "agent": agent, "input": given, "accept": CHECK, **options}


class Stage:
    """`replies`, `plans` and `choices` are given in turn, each to the next step or round that needs one."""

    def __init__(self, worlds, replies=(HINT,), plans=(), choices=(), **options):
        self._left = {"reply": iter(replies), "plan": iter(plans), "decision": iter(choices)}
        self._given, self._keys = {}, count()
        self.told = {}
        agents = {"commander": self._lead, "organizer": self._lead, "pusher": (AGENTS["echo"], {"capabilities": ["x"]})}
        self.world = worlds.enter_context(World(AGENTS | agents, **options))

    async def _lead(self, data, ctx):
        part, turn = ctx.brief["part"], (ctx.step_id, ctx.review and ctx.review.round)
        self.told[ctx.step_id] = {"input": data, "review": ctx.review, **ctx.brief}
        if part in (None, "merge"):
            return data
        if turn not in self._given:
            self._given[turn] = next(self._left[part])
        given = self._given[turn]
        if isinstance(given, Exception):
            raise given
        return {"steps": given} if isinstance(given, list) else given

    def ask(self, budget=None, approve_plans=False):
        plan = talk.first_plan("the goal {{ 1 }}", 0, budget or {}, approve_plans=approve_plans)
        self.world.submit(plan, request="the goal")
        return self.world

    def say(self, text, to=None, key=None):
        self.world.command(Say("r", key or str(next(self._keys)), text, to))


@pytest.fixture
def stage():
    with ExitStack() as worlds:
        yield lambda *given, **options: Stage(worlds, *given, **options)


def test_the_commander_answers_a_simple_thing_itself(stage):
    world = stage(["four"]).ask()
    assert (world.finish(), world.output(), list(world.steps())) == ("COMPLETED", "four", ["", "commander-1"])
    world.check()


def test_three_tiers_and_what_each_is_told(stage):
    plan = [work("a", "{{ inputs.request }}", role="a poet"), work("b", "{{ steps.a.summary }}!")]
    play = stage(plans=[plan])
    world = play.ask()
    assert world.finish() == "COMPLETED"
    assert world.output() == {
        "a": {"state": "VERIFIED", "summary": "the goal"},
        "b": {"state": "VERIFIED", "output": "the goal!"},
    }
    assert play.told["organizer-2"]["input"] == {"request": "the goal {{ 1 }}", "hint": "a secret hint"}
    assert [it["name"] for it in play.told["organizer-2"]["team"]] == ["echo", "work", "pusher"]
    brief = world.ran("a")[0].request.body.brief
    assert (brief.goal, brief.role, brief.team, brief.steps) == ("the goal {{ 1 }}", "a poet", [], [])
    assert [it.request.step_id for it in world.executions if "secret" in it.request.model_dump_json()] == [
        "organizer-2"
    ]
    assert "reopened" not in world.story("") and world.step().usage == {"steps": 5}
    world.check()


@pytest.mark.parametrize(
    ("plan", "finding"),
    [
        ("first this, then that", "a plan is a map with a list of 'steps'"),
        ({"steps": [work("a")], "agents": {"x": {"command": ["sh"]}}}, "agents: an organizer's plan has only 'steps'"),
        ({"steps": [work("a")], "budget": {"tokens": 9}}, "budget: an organizer's plan has only 'steps'"),
        ([], "steps: List should have at least 1 item"),
        ([step("a")], "step 'a' needs a check"),
        ([work("a", accept=[{"expect": "{{ true }}"}])], "checks nothing"),
        ([work("a", accept=[{"agent": "commander"}])], "with a specialist or user"),
        ([work("a", agent="ecko")], "unknown agent 'ecko'; did you mean 'echo'"),
        ([work("a", agent="organizer")], "the organizer does no work"),
        ([work("a", requires=["push"])], "lacks the capability 'push'"),
        ([work("a", capabilities=["push"])], "takes no 'capabilities'"),
        ([work("a", part={"kind": "reply"})], "takes no 'part'"),
        ([work("a", budget={"tokens": 101})], "above the run's, which is 100"),
        ([work("a", '{{ steps["organizer-2"].output }}')], "unknown step 'organizer-2'"),
        ([work("say-9")], "the run's own"),
        ([work("a", wait_for=["b"]), work("b")], "cycle"),
        ([{"id": "g", "for_each": [1], "steps": [step("a")]}], "steps[0].steps[0]: step 'a' needs a check"),
        ([work(f"s{n}") for n in range(51)], "the limit is 50"),
        ([work("a", "x" * 70_000)], "longer than"),
    ],
)
def test_a_faulty_plan_goes_back_with_its_errors(stage, plan, finding):
    play = stage(plans=[plan, [work("good")]])
    world = play.ask({"tokens": 100})
    assert world.finish() == "COMPLETED"
    assert finding in "\n".join(it["problem"] for it in play.told["organizer-2"]["review"].findings)
    assert {it.request.step_id for it in world.executions} == {"commander-1", "organizer-2", "good", "result-3"}


def test_rounds_are_bounded_and_a_faulty_plan_is_never_accepted(stage):
    play = stage(plans=[[step(name)] for name in "abc"], choices=["accept"])
    world = play.ask()
    (question,) = blocked(world).values()
    assert counts(world, "organizer-2") == [3] and question["options"] == ["retry", "abort"]
    world.answer("organizer-2", "abort")
    assert world.finish() == "FAILED"


def test_a_plan_is_shown_for_approval_first(stage):
    play = stage(plans=[[work("a")], [work("b")]])
    world = play.ask(approve_plans=True)
    assert '- {"id":"a","agent":"echo"' in world.question("organizer-2")["text"]
    world.answer("organizer-2", "deny not like that")
    assert '"id":"b"' in next(iter(blocked(world).values()))["text"]
    assert play.told["organizer-2"]["review"].findings[0]["problem"] == "not like that"
    assert world.step("a") is world.step("b") is None
    world.answer("organizer-2", "approve")
    assert (world.finish(), counts(world, "b")) == ("COMPLETED", [1])


FAILING = [work("a"), work("b", [{"fail": "broken"}, {}], "work"), work("c", "{{ steps.a.output }}")]


@pytest.mark.parametrize(
    ("choice", "outcome", "state", "tries"),
    [
        ("retry", "COMPLETED", "VERIFIED", 2),
        ("reassign echo", "COMPLETED", "VERIFIED", 2),
        ("skip", "COMPLETED", "SKIPPED", 1),
        ("abort", "FAILED", "FAILED", 1),
    ],
)
def test_the_commander_decides_about_a_failure(stage, choice, outcome, state, tries):
    play = stage(plans=[FAILING], choices=[choice])
    world = play.ask()
    assert (world.finish(), states(world, "a", "b"), counts(world, "a", "b")) == (
        outcome,
        ["VERIFIED", state],
        [1, tries],
    )
    told = play.told["b:1"]
    assert (
        told["continues"]
        and {"id": "a", "agent": "echo", "state": "VERIFIED", "summary": "x", "error": None} in told["steps"]
    )
    world.check()


@pytest.mark.parametrize(
    ("choice", "text"),
    [
        ("ask which source?", "commander asks: which source?"),
        ("reassign pusher", "has the capability 'x', which 'work' lacks"),
        ("reassign organizer", "does no work"),
        ("shrug", "commander made no decision"),
        (StepError("no model"), "commander made no decision: no model"),
    ],
)
def test_what_the_commander_cannot_settle_goes_to_the_user(stage, choice, text):
    world = stage(plans=[FAILING], choices=[choice]).ask()
    assert text in blocked(world)["b:2"]["text"]
    world.answer("b", "retry")
    assert world.finish() == "COMPLETED"


def test_a_commander_never_stands_in_for_a_person(stage):
    play = stage(choices=["accept"])
    world = play.world
    world.submit(
        [
            step("unchecked", accept=[{"expect": "{{ output == 2 }}"}]),
            step("approval", "user", "{{ steps.fine.output.nothing }}", wait_for=[]),
            step("fine", wait_for=[]),
            step("risky", "pusher", wait_for=["approval"]),
        ]
    )
    questions = blocked(world)
    assert "only a person takes a result" in questions["unchecked:2"]["text"]
    assert list(play.told) == ["unchecked:1"] and world.step("approval:1").agent == "user"
    world.submit([step("form", "commander", form={"a": {}})], "other")
    with pytest.raises(Invalid, match="no person"):
        check_team(world.graphs["other"], world.team)


def test_a_replan_keeps_finished_work(stage):
    second = [work("other", "{{ steps.a.output }}y")]
    play = stage(plans=[FAILING, second], choices=["replan avoid b"])
    world = play.ask()
    assert (world.finish(), world.output()) == ("COMPLETED", {"other": {"state": "VERIFIED", "output": "xy"}})
    assert states(world, "a", "b", "c") == ["VERIFIED", "SUPERSEDED", "SUPERSEDED"]
    assert counts(world, "a", "b", "c") == [1, 1, 0]
    told = play.told["organizer-4"]
    assert (told["input"]["hint"], told["input"]["failure"], told["continues"]) == (
        "avoid b",
        "step b failed: broken",
        True,
    )
    world.check()


def test_replans_are_bounded(stage):
    plans = [[work(name, {"fail": "broken"}, "work")] for name in "abcd"]
    world = stage(plans=plans, choices=["replan again"] * 4).ask()
    assert blocked(world)["d:2"]["options"] == ["retry", "skip", "reassign AGENT", "abort"]


def test_two_failures_at_once_make_one_replan(stage):
    plan = [work(name, {"fail": "broken"}, "work", wait_for=[]) for name in "ab"]
    play = stage(plans=[plan, [work("c")], [work("c")]], choices=["replan one", "replan two"])
    world = play.ask()
    assert world.finish() == "COMPLETED" and counts(world, "c") == [1]
    assert play.told["organizer-5"]["input"]["hint"] == "one\n\ntwo"
    world.check()


def test_a_follow_up_builds_on_finished_steps(stage):
    play = stage([HINT, "it went well", HINT], [[work("a"), work("b")], [work("c", "{{ steps.b.output }}z")]])
    world = play.ask()
    world.finish()
    play.say("how did it go? {{ 1 / 0 }}", key="same")
    play.say("how did it go? {{ 1 / 0 }}", key="same")
    assert (world.finish(), world.output()) == ("COMPLETED", "it went well")
    assert play.told["commander-4"]["input"] == "how did it go? {{ 1 / 0 }}"
    assert [it["id"] for it in play.told["commander-4"]["steps"]] == ["organizer-2", "a", "b", "result-3"]
    play.say("add a z")
    assert (world.finish(), world.output()["c"]["output"]) == ("COMPLETED", "xz")
    assert counts(world, "a", "b", "c", "commander-1") == [1] * 4
    assert play.told["organizer-6"]["continues"] and "it went well" not in str(play.told["organizer-6"])
    world.check()


def test_the_commander_terminates_an_organizer_and_starts_again(stage):
    slow = [work("a"), work("slow", {"seconds": 200}, "work"), work("c")]
    play = stage([HINT, "still at it", {"hint": "afresh", "terminate": True}], [slow, [work("d")]])
    world = play.ask()
    reaches(world, "slow", "WORKING")
    play.say("how far?")
    world.until(lambda: world.step("commander-4").closed)
    assert states(world, "slow") == ["WORKING"]
    play.say("no, do something else")
    assert world.finish() == "COMPLETED" and list(world.output()) == ["d"]
    assert states(world, "a", "slow", "c", "result-3") == ["VERIFIED", *["SUPERSEDED"] * 3]
    assert world.ran("slow")[0].ending == "stopped"
    told = play.told["organizer-6"]
    assert (told["input"], told["continues"]) == ({"request": "no, do something else", "hint": "afresh"}, False)
    world.check()


def test_messages_are_answered_in_their_order(stage):
    play = stage(["one", "two", "three"])
    world = play.ask()
    play.say("second")
    play.say("third")
    assert (world.finish(), world.output()) == ("COMPLETED", "three")
    assert [play.told[f"commander-{n}"]["continues"] for n in (1, 2, 3)] == [False, True, True]


def test_a_failed_run_answers_a_message_stays_failed_and_can_still_be_retried(stage):
    play = stage([HINT, "b broke", "as I said", "yes"], [FAILING], ["abort"])
    world = play.ask()
    assert world.finish() == "FAILED"
    error = world.step().error
    for texts in (["why?"], ["why?", "really?"]):
        for text in texts:
            play.say(text)
        assert (world.finish(), world.step().error, counts(world, "a", "b", "c")) == ("FAILED", error, [1, 1, 0])
    assert world.step("commander-4").output == {"data": "b broke"}
    assert any("broken" in (it["error"] or "") for it in play.told["commander-4"]["steps"])
    replan(world)
    assert (world.finish(), counts(world, "a", "b", "c")) == ("COMPLETED", [1, 2, 1])
    assert world.output()["c"]["output"] == "x"
    world.check()


def test_a_cancelled_run_stays_so_until_the_commander_has_new_work_planned(stage):
    play = stage([HINT, "you stopped it", HINT], [[work("slow", {"seconds": 200}, "work")], [work("d")]])
    world = play.ask()
    reaches(world, "slow", "WORKING")
    world.cancel()
    assert world.finish() == "CANCELLED"
    play.say("what happened?")
    assert world.finish() == "CANCELLED"
    play.say("do something else")
    assert (world.finish(), list(world.output()), counts(world, "slow")) == ("COMPLETED", ["d"], [1])
    world.check()


def test_a_message_to_a_written_plans_run_leaves_its_result_alone(stage):
    play = stage(["fine", StepError("no model"), HINT])
    world = play.world
    world.submit([step("a"), step("b", given="last")])
    world.finish()
    for text in ("well?", "and now?", "plan more"):
        play.say(text)
        assert (world.finish(), world.output(), counts(world, "a", "b")) == ("COMPLETED", "last", [1, 1])
    assert states(world, "commander-2", "commander-3", "commander-4") == ["DONE", "SKIPPED", "SKIPPED"]
    replan(world, [step("a", "work", {"fail": "broken"}, on_failure="abort_plan")], confirmed=True)
    assert world.finish() == "FAILED"
    with pytest.raises(Conflict, match="takes no messages"):
        play.say("why?")


def test_a_commander_step_gets_what_came_before_it(stage):
    play = stage()
    steps = [step("a", given="one"), step("aside", wait_for=[]), step("b", given="two", wait_for=["a"])]
    play.world.submit([*steps, step("sum", "commander", "sum up")])
    assert play.world.finish() == "COMPLETED"
    assert [(it["id"], it["summary"]) for it in play.told["sum"]["steps"]] == [("a", "one"), ("b", "two")]


def test_a_new_role_is_new_work(stage):
    world = stage().world
    world.submit([step("a", role="a poet")])
    world.finish()
    replan(world, [step("a", role="a critic")])
    assert (world.finish(), counts(world, "a")) == ("COMPLETED", [2])


def test_one_budget_covers_all_tiers(stage):
    world = stage(plans=[[work("a"), work("b")]]).ask({"steps": 3})
    assert "steps budget of the run is exhausted" in next(iter(blocked(world).values()))["text"]
    assert counts(world, "commander-1", "organizer-2", "a", "b") == [1, 1, 1, 0]


@pytest.mark.parametrize("seed", range(10))
def test_under_lost_messages_and_crashes(stage, seed):
    plans = [FAILING, [work("d", "{{ steps.a.output }}y")]]
    world = stage(plans=plans, choices=["replan"], seed=seed, workers=2, orchestrators=2).world
    chance = world.random
    world.delays = lambda message: [chance.expovariate(20) for _ in range(chance.choice([0, 1, 1, 1, 1, 1, 2]))]
    world.submit(talk.first_plan("goal", 0, {}, approve_plans=False), request="goal")
    for _ in range(4):
        world.wait(chance.random())
        chance.choice([it for it in world.orchestrators if it.alive]).crash()
        world.add_orchestrator()
    assert (world.finish(), world.output()) == ("COMPLETED", {"d": {"state": "VERIFIED", "output": "xy"}})
    assert counts(world, "commander-1", "organizer-2", "a", "d") == [1] * 4
    world.check()
