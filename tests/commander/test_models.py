"""`ask` and `say` from end to end, through the real provider clients, against a scripted model server."""

import json
import signal
from dataclasses import replace

import pytest
from waybill import Waybill
from waybill.contracts.errors import NotFound, Refused
from waybill.contracts.plan import Budget

from tests.cli.support import eventually, project_in
from tests.commander.conftest import team
from tests.models.server import call, failure, rate_limit, result, stall

GOAL = "Why is the sea salty? {{ GOAL }}"
SAID = [{"expect": "{{ output | length > 0 }}"}]
EVIDENCE = {"type": "object", "required": ["claim", "source"]}
PLAN = [
    {"id": "find", "agent": "researcher", "input": "FIND IT", "accept": [{"schema": EVIDENCE}]},
    {"id": "aside", "agent": "writer", "input": "AN ASIDE", "wait_for": [], "accept": SAID},
    {"id": "write", "agent": "writer", "role": "A POET", "input": "From {{ steps.find.summary }}", "accept": SAID},
]
FOUND = result({"claim": "RIVERS {{ inputs.request }}", "source": "a textbook"})
START = call("start_organizer", hint="THE HINT", reply="ON IT")


def tier(words):
    return lambda seen: seen.model == "boss" and words in seen.system


COMMANDER, PLANNER = tier("you talk with its user"), tier("You do no work yourself")
MERGER, DECIDER = tier("your plan has run"), tier("A step has failed")


def plan(*steps):
    return result({"steps": list(steps)})


def seen(server, by):
    return [each for each in server.requests if by(each)]


def one_step(step_id, agent="writer"):
    return {"id": step_id, "agent": agent, "input": step_id, "accept": SAID}


def test_a_simple_thing_takes_one_request(waybill, server):
    server.script("Four.")
    run = waybill.wait(waybill.ask("2 + 2?", id="simple"), steps=True)
    assert (run.output, list(run.steps), len(server.requests)) == ("Four.", ["commander-1"], 1)
    assert waybill.ask("2 + 2?", id="simple") == "simple"
    for goal, words in [("3 + 3?", "exists with another goal"), (" ", "is empty"), ("x" * 16_001, "Attach a file")]:
        with pytest.raises(Refused, match=words):
            waybill.ask(goal, id="simple")


def test_messages_are_limited_in_number(waybill, server):
    server.when(COMMANDER, stall())
    run_id = waybill.ask("The first.")
    for number in range(99):
        waybill.say(run_id, str(number))
    with pytest.raises(Refused, match="has had 100 messages"):
        waybill.say(run_id, "One more.")
    waybill.cancel(run_id)


def test_a_garbled_call_of_the_organizer_is_not_the_answer(waybill, server):
    server.script('{"name": "start_organizer", "parameters": {"hint": "', "Four.")
    assert waybill.wait(waybill.ask("2 + 2?")).output == "Four."


def test_spending_is_bounded_by_default(waybill, server):
    server.when(COMMANDER, replace(START, tokens=(1_000_000, 20)))
    (question,) = waybill.wait(waybill.ask(GOAL)).questions
    assert "cost_usd budget of the run is exhausted: 10.002 of 10 is used" in question.text


def test_a_team_with_an_unpriced_model_is_bounded_in_tokens(server, tmp_path):
    server.when(COMMANDER, replace(START, tokens=(5_000_000, 20)))
    with Waybill(team={"agents": {"commander": server.agent("boss")}}, home=tmp_path) as waybill:
        (question,) = waybill.wait(waybill.ask(GOAL)).questions
    assert "tokens budget of the run is exhausted" in question.text
    assert server.requests[0].max_tokens is None  # a small local model would refuse one


def test_the_whole_path_and_what_each_tier_sees(waybill, server, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("THE ATTACHMENT")
    unchecked = plan({"id": "write", "agent": "poet", "input": "x"})
    server.when(COMMANDER, rate_limit(0.01), START, "IT WENT WELL")
    server.when(PLANNER, "Some prose, and no plan.", call("final_result"), unchecked, plan(*PLAN))
    server.when(MERGER, rate_limit(0.01), "THE ANSWER")
    server.when("researcher", rate_limit(0.01), FOUND)
    server.when("writer", "ASIDE DONE", "THE POEM", "A SHORTER POEM")
    run = waybill.wait(waybill.ask(GOAL, [notes], budget=Budget(cost_usd=5)), steps=True)
    assert (run.state, run.output) == ("COMPLETED", "THE ANSWER"), run.questions
    assert [run.steps[name].state for name in ("organizer-2", "find", "write")] == ["VERIFIED"] * 3
    assert {each.api for each in server.requests} == {"anthropic", "responses", "chat"}
    paid = len(server.requests) - 3  # all but the 429s
    assert (run.usage["tokens"], run.usage["cost_usd"]) == (120 * paid, pytest.approx(0.003 * paid))
    last_round = seen(server, PLANNER)[-1].text
    assert "unknown agent 'poet'" in last_round and "needs a check" in last_round

    marks = ("THE HINT", "COMMANDERS OWN", "WRITERS OWN", "Finds sources", "A POET", "RIVERS", "ASIDE DONE", "ON IT")
    views = {
        "commander": (seen(server, COMMANDER)[-1], {"COMMANDERS OWN", "Finds sources"}),
        "planner": (seen(server, PLANNER)[0], {"THE HINT", "Finds sources"}),
        "merger": (seen(server, MERGER)[-1], {"THE HINT", "A POET", "RIVERS", "ASIDE DONE"}),
        "researcher": (server.seen_by("researcher")[-1], set()),
        "writer": (server.seen_by("writer")[-1], {"WRITERS OWN", "A POET", "RIVERS"}),
    }
    for name, (request, visible) in views.items():
        assert {mark for mark in marks if mark in request.text} == visible, name
        assert GOAL in request.text and "THE ATTACHMENT" in request.text, name
    assert "RIVERS {{ inputs.request }}" in views["writer"][0].text  # an output is never rendered
    assert [set(views[name][0].tools) for name in ("commander", "planner", "writer")] == [
        {"start_organizer", "stop_work"},
        {"ask_user", "final_result"},
        set(),
    ]

    asked = waybill.say(run.id, "How did it go?")
    assert waybill.wait(run.id, steps=True).steps[asked].output == "IT WENT WELL"
    again = seen(server, COMMANDER)[-1].text
    assert all(mark in again for mark in ("THE HINT", "THE ANSWER", "THE POEM", "How did it go?"))

    waybill.say(run.id, "Shorter, please.", to="writer")
    assert waybill.wait(run.id).output == "A SHORTER POEM"
    follow_up = server.seen_by("writer")[-1]
    assert ("assistant", "THE POEM") in follow_up.messages and "A POET" in follow_up.system
    assert "ASIDE DONE" not in follow_up.text and "How did it go?" not in follow_up.text
    for to, error, words in [("organizer", Refused, "only from the commander"), ("riter", NotFound, "'writer'")]:
        with pytest.raises(error, match=words):
            waybill.say(run.id, "Hello", to=to)

    told = [it for it in waybill.conversation(run.id) if it.kind not in ("failure", "notice")]
    assert [
        (it.speaker, it.addressee, it.kind, it.text[:12]) for it in told if it.step_id not in ("find", "aside")
    ] == [
        ("user", "commander", "request", "Why is the s"),
        ("commander", "user", "result", "ON IT"),
        ("commander", "organizer", "dispatch", "@organizer r"),
        *[
            ("organizer", "commander", "result", "{}"),
            ("orchestrator", "organizer", "review", "@organizer r"),
            ("organizer", "commander", "result", '{"steps":[{"'),
            ("orchestrator", "organizer", "review", "@organizer r"),
            ("organizer", "commander", "result", '{"steps":[{"'),
        ],
        ("organizer", "writer", "dispatch", "@writer From"),
        ("writer", "organizer", "result", "THE POEM"),
        ("orchestrator", "organizer", "dispatch", "@organizer {"),
        ("organizer", "user", "result", "THE ANSWER"),
        ("user", "commander", "follow_up", "How did it g"),
        ("commander", "user", "result", "IT WENT WELL"),
        ("user", "writer", "follow_up", "Shorter, ple"),
        ("writer", "user", "result", "A SHORTER PO"),
    ]


def test_the_commander_asks_the_user_and_then_replans(waybill, server):
    server.when(COMMANDER, START)
    first = plan(one_step("kept", "count"), one_step("broken", "researcher"))
    server.when(PLANNER, call("ask_user", question="For whom?"), first, plan(one_step("other")))
    choices = [{"choice": "ask", "detail": "Is it down?"}, {"choice": "replan", "detail": "USE THE WRITER"}]
    server.when(DECIDER, *map(result, choices))
    server.when(MERGER, "merged")
    server.when("researcher", failure(400, "no such model"))
    server.when("writer", "written")
    run_id = waybill.ask(GOAL)
    for question, answer in [("For whom?", "CHILDREN"), ("commander asks: Is it down?", "retry")]:
        (asked,) = waybill.wait(run_id).questions
        assert question in asked.text
        waybill.answer(run_id, asked.step_id, answer)
    run = waybill.wait(run_id, steps=True)
    assert (run.output, run.steps["kept"].attempts, run.steps["broken"].state) == ("merged", 1, "SUPERSEDED")
    decision = seen(server, DECIDER)[0]
    assert decision.tools["final_result"]["properties"]["choice"]["enum"] == [
        *("retry", "reassign", "replan", "skip", "ask", "abort")
    ]
    assert "no such model" in decision.last and '"id":"kept"' in decision.last
    assert all(mark in seen(server, PLANNER)[-1].text for mark in ("CHILDREN", "USE THE WRITER", "no such model"))
    with pytest.raises(Refused, match="keeps no conversation"):
        waybill.say(run_id, "Again", to="count")


def test_terminating_an_organizer(waybill, server):
    again = call("start_organizer", hint="A NEW HINT", terminate=True)
    server.when(COMMANDER, START, again, call("stop_work", reply="Stopped."))
    server.when(PLANNER, plan(one_step("first")), plan(one_step("second")))
    server.when("writer", stall(), stall())
    run_id = waybill.ask(GOAL)
    for count, text in enumerate(["No, start again.", "Never mind."], 1):
        eventually(lambda count=count: len(server.seen_by("writer")) == count)
        waybill.say(run_id, text)
    run = waybill.wait(run_id, steps=True)
    assert (run.output, run.steps["first"].state, run.steps["second"].state) == ("Stopped.", *["SUPERSEDED"] * 2)
    fresh = seen(server, PLANNER)[-1].text
    assert "A NEW HINT" in fresh and GOAL in fresh and "THE HINT" not in fresh


def test_a_commander_step_has_the_collected_context(waybill, server):
    server.script("summed up")
    steps = [one_step("a-b-c", "count"), {"id": "sum", "agent": "commander", "input": "Sum up."}]
    assert waybill.run({"goal": "THE GOAL", "steps": steps}).output == "summed up"
    (request,) = server.requests
    assert all(mark in request.last for mark in ("THE GOAL", '"id":"a-b-c"', '"summary":"1"', "Sum up."))
    assert not request.tools


def test_say_prints_the_answer_of_a_run_that_stays_failed(server, tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        project.write("waybill.yaml", team(server))
        server.when(COMMANDER, START, "IT BROKE")
        server.when(PLANNER, plan(one_step("a") | {"on_failure": "abort_plan"}))
        server.when("writer", failure(400, "no such model"))
        project.run("ask", GOAL, "--id", "r", status=1)
        said = project.run("say", "r", "Why?", status=1)
        assert said.out == "IT BROKE\n" and "run r FAILED" in said.err


def test_the_commands_with_a_kill_in_mid_conversation(server, tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        assert "agents:\n  commander:\n    model: " in project.refused("ask", "Anything")
        project.write("waybill.yaml", team(server))
        server.when(COMMANDER, START, "FINE\x1b[31m")
        server.when(PLANNER, "Some prose first.", stall(), plan(one_step("words", "count")))
        server.when(MERGER, "THE ANSWER")
        asking = project.start("ask", GOAL, "--id", "r", "--approve-plan")
        eventually(lambda: len(seen(server, PLANNER)) == 2)
        asking.send_signal(signal.SIGKILL)
        asking.wait()

        shown = project.run("ask", GOAL, "--id", "r", "--approve-plan", status=3).err
        assert "Run this plan?" in shown and '- {"id":"words","agent":"count"' in shown
        _, in_flight, repeated = seen(server, PLANNER)
        assert in_flight.messages == repeated.messages and len(seen(server, COMMANDER)) == 1
        project.run("approve", "r", "organizer-2")
        assert project.run("resume", "r").out == "THE ANSWER\n"
        assert project.run("say", "r", "All", "well?").out == "FINE\x1b[31m\n"
        lines = project.run("conversation", "r").out
        assert "user → commander (follow-up, commander-4)\n  | All well?" in lines and "\x1b" not in lines
        assert json.loads(project.run("replay", "r", "--json").out)["equal"]
