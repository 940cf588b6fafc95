"""Agents that are the program's own callables."""

import asyncio
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from pydantic import BaseModel
from waybill import Agent, Plan, Refused, RunBlocked, RunFailed, Step, Stopped, Transient, Waybill

UNDONE = []


class Order(BaseModel):
    count: int


def undo(result):
    UNDONE.append(result)


def one(agent, input=None, **options):
    return Plan(on_failure="abort_plan", steps=[Step(id="a", agent=agent, input=input, retry_delay="1ms", **options)])


async def test_closures_run_on_the_callers_loop_or_in_threads_and_no_signal_handler_changes():
    loop, handlers, seen = asyncio.get_running_loop(), list(map(signal.getsignal, signal.valid_signals())), {}

    async def on_loop(order: Order, ctx) -> Order:
        seen["loop"] = asyncio.get_running_loop()
        ctx.usage(tokens=3)
        (ctx.out / "note").write_text((ctx.step_id) * 2)
        return Order(count=await ctx.once("n", lambda: order.count + 1))

    def in_thread(value):
        seen["thread"] = threading.current_thread()
        return "é" * value

    async def add(more, value):
        return value + more

    agents = {"loop": on_loop, "thread": in_thread, "partial": partial(add, 1), "lambda": lambda text: add("!", text)}
    async with Waybill(agents) as waybill:
        result = await waybill.run(one("loop", Order(count=1)), steps=True)
        assert (result.output, result.usage) == ({"count": 2}, {"tokens": 3})
        assert await waybill.read(result.steps["a"].files["note"]) == b"aa"
        assert (await waybill.run(one("thread", 70_000))).output == "é" * 70_000
        assert (await waybill.run(one("partial", 1))).output == 2
        large = Plan(
            steps=[
                Step(id="a", agent="thread", input=70_000),
                Step(id="b", agent="lambda", input="{{ steps.a.output }}"),
            ]
        )
        assert (await waybill.run(large)).output == "é" * 70_000 + "!"
        with pytest.raises(RunFailed, match="the input does not fit agent 'loop': count"):
            await waybill.run(one("loop", {"count": "many"}))
        assert list(map(signal.getsignal, signal.valid_signals())) == handlers
    assert seen["loop"] is loop and seen["thread"] is not threading.current_thread()
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_whatever_an_agent_raises_fails_only_its_step():
    errors = {each.__name__: each for each in (SystemExit, StopIteration, asyncio.CancelledError, ValueError)}

    def plain(name):
        raise errors[name]

    async def on_loop(name):
        plain(name)

    async def needs_async_ctx(ctx):
        ctx.checkpoint(1)

    agents = {"plain": plain, "loop": on_loop, "odd": lambda _: object(), "mixed": lambda _, ctx: needs_async_ctx(ctx)}
    async with Waybill(agents) as waybill:
        for agent, name in ((agent, name) for agent in ("plain", "loop") for name in errors):
            with pytest.raises(RunFailed, match=name):
                await waybill.run(one(agent, name))
        with pytest.raises(RunFailed, match="cannot be stored as JSON"):
            await waybill.run(one("odd"))
        with pytest.raises(RunFailed, match="declare the agent with `async def`"):
            await waybill.run(one("mixed"))


async def test_effects_delegation_questions_hand_off_and_compensation():
    sent = []

    def plain(text, ctx):
        ctx.effect("send", lambda: sent.append(text) or text, compensate=undo)
        if ctx.attempt == 1:
            raise Transient("once")
        try:
            return [ctx.delegate("upper", text), ctx.ask("Which?", choices=["a", "b"])]
        except Exception:
            return "the end of an attempt was taken for an error"

    async def on_loop(text, ctx):
        ctx.handoff("upper", await ctx.delegate("upper", text) + "x")

    async with Waybill({"plain": plain, "loop": on_loop, "upper": str.upper, "fail": lambda _: 1 / 0}) as waybill:
        assert (await waybill.run(one("loop", "a"))).output == "AX"
        plan = Plan(on_failure="abort_plan", steps=[*one("plain", "hi").steps, Step(id="b", agent="fail")])
        with pytest.raises(RunBlocked, match="Which") as blocked:
            await waybill.run(plan, id="r")
        await waybill.answer("r", blocked.value.result.questions[0].step_id, "b")
        result = await waybill.wait("r", steps=True)
    assert (result.state, result.steps["a"].output, sent, UNDONE) == ("FAILED", ["HI", "b"], ["hi"], ["hi"])


async def test_calls_need_no_thread_of_the_callers_executor():
    async def saves(value, ctx):
        await ctx.checkpoint(value)
        return await ctx.restore()

    release, loop = threading.Event(), asyncio.get_running_loop()
    loop.set_default_executor(ThreadPoolExecutor(1))
    async with Waybill({"saves": saves}) as waybill:
        busy = loop.run_in_executor(None, release.wait)
        try:
            plan = Plan(steps=[Step(id="a", agent="saves", for_each=list(range(40)))])
            assert (await asyncio.wait_for(waybill.run(plan), 60)).output == list(range(40))
        finally:
            release.set()
            await busy


async def test_a_timeout_cancels_a_task_and_reaches_a_thread_through_its_ctx():
    stopped = []

    async def sleeper(_):
        try:
            await asyncio.sleep(600)
        except asyncio.CancelledError:
            stopped.append("task")
            return "half done"

    def looper(_, ctx):
        try:
            while True:
                ctx.progress("looping")
                time.sleep(0.005)
        except Stopped:
            stopped.append("thread")
            raise

    async with Waybill({"sleeper": sleeper, "looper": looper}) as waybill:
        for agent in ("sleeper", "looper"):
            with pytest.raises(RunFailed, match="timed out"):
                await waybill.run(one(agent, timeout="50ms", max_attempts=2))
    assert stopped == ["task", "task", "thread", "thread"]


class Stubborn:
    """A thread whose first call ends only when the test lets it."""

    def __init__(self):
        self.log, self.began, self.release = [], threading.Event(), threading.Event()

    def __call__(self, _, ctx):
        self.log.append(f"start {ctx.attempt}")
        try:
            return ctx.effect("pay", self.pay)
        finally:
            self.log.append(f"end {ctx.attempt}")

    def pay(self):
        self.log.append("paid")
        self.began.set()
        self.release.wait(60)
        return "receipt"


async def test_a_retry_after_a_timeout_waits_for_the_thread_and_keeps_its_effect():
    agent = Stubborn()
    async with Waybill({"stubborn": agent}) as waybill:
        run = await waybill.submit(one("stubborn", timeout="300ms", max_attempts=9))
        await asyncio.to_thread(agent.began.wait)
        await asyncio.sleep(0.7)  # for what must not happen
        agent.release.set()
        assert (await waybill.wait(run)).output == "receipt"
    assert agent.log[:5] == ["start 1", "paid", "end 1", "start 2", "end 2"] and agent.log.count("paid") == 1


async def test_an_attempt_that_is_granted_while_the_last_still_runs_waits_for_it():
    agent = Stubborn()
    async with Waybill({"stubborn": agent}) as waybill:
        run = await waybill.submit(one("stubborn"))
        await asyncio.to_thread(agent.began.wait)
        seq = (await waybill.cancel(run)).seq
        await waybill.retry(run, confirmed=True)
        async for receipt in waybill.follow(run, after=seq):
            if (receipt.step_id, receipt.state) == ("a", "WORKING"):
                assert agent.log == ["start 1", "paid"]
                agent.release.set()
    assert agent.log == ["start 1", "paid", "end 1", "start 2", "end 2"]


async def test_leaving_keeps_a_threads_whole_work_and_a_restart_continues_the_rest():
    calls, began, leaving = [], threading.Event(), threading.Event()

    def slow(_):
        calls.append("slow")
        began.set()
        leaving.wait(60)
        return 1

    async def hangs_once(_):
        calls.append("hangs")
        if not leaving.is_set():
            try:
                await asyncio.sleep(600)
            finally:
                leaving.set()
        return 2

    agents = {"slow": slow, "hangs": hangs_once}
    steps = [Step(id=name, agent=name, wait_for=[]) for name in agents]
    async with Waybill(agents) as waybill:
        run = await waybill.submit(Plan(steps=steps, output="{{ steps.slow.output + steps.hangs.output }}"))
        while len(calls) < 2:
            await asyncio.sleep(0.01)
    async with Waybill({"unrelated": len}) as other:
        with pytest.raises(Refused, match="unknown agent 'slow'"):
            await other.wait(run)
    async with Waybill(agents, resume=True) as waybill:
        while (result := await waybill.status(run)).state == "RUNNING":  # `wait` would take it over itself
            await asyncio.sleep(0.01)
    assert (result.output, sorted(calls)) == (3, ["hangs", "hangs", "slow"])


async def test_a_team_file_and_callables_together(tmp_path):
    (tmp_path / "team.yaml").write_text(
        "agents:\n  count: {command: [wc, -w], output: json}\n"
        "  mail: {external: v1, capabilities: [send]}\n  far: {external: v1}\n"
    )
    steps = [Step(id="n", agent="count", input="a b"), Step(id="m", agent="mail", input="{{ steps.n.output }}")]
    async with Waybill({"mail": Agent(lambda n: n + 1, concurrency=1)}, team="team.yaml") as waybill:
        with pytest.raises(RunBlocked, match="send"):  # the file's capability needs an approval
            await waybill.run(Plan(steps=steps), id="r")
        await waybill.approve("r", "m")
        assert (await waybill.wait("r")).output == 3
        with pytest.raises(RunFailed, match="agent 'far' is external"):
            await waybill.run(one("far"))
    with pytest.raises(Refused, match="agent 'count' is both"):
        Waybill({"count": len}, team="team.yaml")
    with pytest.raises(Refused, match="built-in agent"):
        Waybill({"user": len})
    with pytest.raises(Refused, match=r"an agent takes \(input\)"):
        await Waybill({"none": lambda: 1}).start()
