import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from waybill.contracts.errors import Conflict
from waybill.core.commands import Answer
from waybill.orchestrator.relay import Relay
from waybill.orchestrator.webhook import WEBHOOK
from waybill.tasks import Tasks

from tests.features.support import alone, blocked, counts, echo, reaches, replan, states, step, work

DEPLOYER = {"deployer": (work, {"capabilities": ["deploy"]})}


@pytest.mark.parametrize("risk", ["merge", "push", "deploy", "send"])
def test_a_risky_agent_waits_for_approval_though_the_plan_names_no_risk(stage, risk):
    world = stage({"risky": (echo, {"capabilities": ["read", risk]})})
    world.submit([step("a", "risky", "v1")])
    text = blocked(world)["a:1"]["text"]
    assert f"can {risk}." in text and "v1" in text and counts(world, "a") == [0]
    world.answer("a", "approve")
    assert (world.finish(), counts(world, "a")) == ("COMPLETED", [1])
    world.check()


def test_the_policy_names_the_risks(stage):
    world = stage(DEPLOYER | {"payer": (echo, {"capabilities": ["pay"]})}, team={"policy": {"approve": ["pay"]}})
    world.submit([step("a", "deployer", {}), step("b", "payer")])
    assert list(blocked(world)) == ["b:1"]
    world.answer("b", "deny too dear")
    assert (world.finish(), counts(world, "a", "b")) == ("FAILED", [1, 0])
    assert "denied by the user: too dear" in world.step().error
    world.check()


@pytest.mark.parametrize(("fallback", "outcome"), [("fail", "FAILED"), ("skip", "COMPLETED")])
def test_silence_never_lets_a_risky_step_run(stage, fallback, outcome):
    world = stage(DEPLOYER)
    world.submit([step("a", "deployer", {}, wait_timeout="5s", fallback=fallback)])
    assert (world.finish(), counts(world, "a")) == (outcome, [0])
    world.check()


def test_an_approval_covers_retries_but_not_a_changed_agent(stage):
    world = stage(DEPLOYER)
    world.submit([step("a", "deployer", [{"transient": None}, {"transient": None}, {}], retry_delay="2s")])
    blocked(world)
    world.answer("a", "approve")
    world.until(lambda: counts(world, "a") == [2])
    world.change_agent("deployer", env=["PRODUCTION"])
    world.workers[0].serve(world.team)
    assert (list(blocked(world)), counts(world, "a")) == (["a:2"], [2])
    world.answer("a", "approve")
    assert world.finish() == "COMPLETED"
    world.check()


def test_handing_off_delegating_or_reassigning_to_a_risky_agent_asks_too(stage):
    async def passer(data, ctx):
        ctx.handoff("deployer", {})

    async def boss(data, ctx):
        return await ctx.delegate("deployer", {})

    world = stage(DEPLOYER | {"passer": passer, "boss": (boss, {"capabilities": ["deploy"]})})
    world.submit([alone("a", "passer"), alone("b", "boss"), alone("c", "work", [{"fail": "no"}, {}])])
    blocked(world)
    world.answer("b", "approve")
    world.answer("c", "reassign deployer")
    assert sorted(blocked(world)) == ["a:1", "b:2:1", "c:2"]
    assert not any(each.agent == "deployer" for each in world.executions)
    for name in ("a", "b:2", "c"):
        world.answer(name, "approve")
    assert world.finish() == "COMPLETED"
    world.check()


def test_an_approval_under_a_delegating_step_outlasts_a_restart_and_may_be_given_twice(stage):
    async def boss(data, ctx):
        first = await ctx.delegate("echo", "before")
        await ctx.delegate("user", "Go on?")
        return [first, await ctx.delegate("echo", "after")]

    world = stage({"boss": boss})
    world.submit([step("job", "boss")])
    assert list(blocked(world)) == ["job:2"]
    for process in (*world.orchestrators, *world.workers):
        process.crash()
    world.network.mailboxes.clear()
    world.add_orchestrator(), world.add_worker()
    assert list(blocked(world)) == ["job:2"]
    world.answer("job:2", "approve")
    world.answer("job:2", "approve")
    assert (world.finish(), world.output()) == ("COMPLETED", ["before", "after"])
    assert counts(world, "job:1", "job:3") == [1, 1] and world.story("job:2").count("done") == 1
    world.check()


def test_parallel_approvals_reach_their_own_steps_and_a_changed_subject_needs_a_new_one(stage):
    def plan(second):
        return [alone(name, "deployer", {"say": say}) for name, say in zip("abc", [1, second, 3], strict=True)]

    world = stage(DEPLOYER)
    world.submit(plan(2))
    shown = {name[0]: question["subject"] for name, question in blocked(world).items()}
    with pytest.raises(Conflict, match="has changed"):
        world.command(Answer("r", "a", "approve", subject=shown["c"]))
    for place, name in enumerate("cba"):
        assert states(world, *"cba") == ["DONE"] * place + ["BLOCKED"] * (3 - place)
        world.command(Answer("r", name, "approve", subject=shown[name][:12]))
        reaches(world, name, "DONE")
    world.finish()

    replan(world, plan("changed"))
    assert (list(blocked(world)), counts(world, *"abc")) == (["b:2"], [1, 1, 1])
    with pytest.raises(Conflict, match="has changed"):
        world.command(Answer("r", "b", "approve", subject=shown["b"]))
    world.answer("b", "approve")
    assert (world.finish(), world.output("b"), counts(world, *"abc")) == ("COMPLETED", "changed", [1, 2, 1])
    world.check()


@pytest.fixture
def webhook(monkeypatch):
    """A real server, which fails its first request."""
    monkeypatch.setenv("no_proxy", "*")
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            received.append((self.headers["Idempotency-Key"], json.loads(body)))
            self.send_response(503 if len(received) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", received
        server.shutdown()


def test_a_question_reaches_the_webhook_from_the_outbox_though_its_orchestrator_died(stage, webhook):
    url, received = webhook
    world = stage(team={"policy": {"notify": url}})
    world.orchestrators[0].fails_at = "before publish"
    with pytest.raises(Exception, match="before publish"):
        world.submit([step("ok", "user", "Ship it?")])
    successor = world.add_orchestrator()

    async def relay():
        unsent = await world.ledger.upkeep.unsent("", world.clock.time() + 1)
        assert [parcel.address for parcel in unsent] == [WEBHOOK]
        relay = Relay(successor.writer, None, Tasks())
        relay.send(unsent, in_outbox=True)
        await relay.finish()
        assert await world.ledger.upkeep.unsent("", world.clock.time() + 1) == []

    asyncio.run(relay())
    failed, (_, notice) = received
    assert failed == received[1]
    assert (notice["run_id"], notice["step_id"], notice["question"]["options"]) == ("r", "ok", ["approve", "deny"])
    assert "Ship it?" in notice["question"]["text"]
    world.command(Answer("r", "ok", "approve", subject=notice["question"]["subject"]))
    world.check()
