import asyncio

import pytest
from waybill.agents.base import HandedOff, Succeeded
from waybill.contracts.calls import CallAnswer, Compensation, TaskResult

from tests.agents.support import GO, Job, output, output_of

LOOK_UP = CallAnswer(outcome="look_up", stamp=5)

TOOLS = """
    def send():
        with open("sent", "a") as log: log.write("x")
        return (1, 2)
    def fail(error): raise error
    def undo(result): ...
"""


@pytest.fixture(params=["plain", "async"])
async def agent(request, team):
    """Evaluates its input, and awaits it if the function is async."""
    if request.param == "plain":
        return await team.python(TOOLS + "    def work(input, ctx): return eval(input)")
    return await team.python(TOOLS + "    async def work(input, ctx): return await eval(input)")


def sent(team):
    return len((team.folder / "sent").read_text()) if (team.folder / "sent").exists() else 0


async def test_an_effect_happens_once(team, agent):
    code = "ctx.effect('mail', send, compensate=undo, scope='project', idempotent=True)"
    first = Job(code)
    assert output(await agent.run(first)) == [1, 2]
    assert await output_of(agent, code, journal=first.journal) == [1, 2]
    begin, end = first.calls
    assert (begin.shared, begin.idempotent, begin.can_look_up) == (True, True, False)
    assert (end.shared, end.outcome, end.value) == (True, "done", {"data": [1, 2]})
    assert begin.compensation == end.compensation == Compensation(function="tools:undo")
    assert sent(team) == 1


async def test_an_action_that_raises(agent):
    cases = [("OSError()", "unknown", "error"), ("SystemExit()", "unknown", "error")]
    cases += [("waybill.Transient()", "unknown", "transient"), ("waybill.NoEffect()", "absent", "transient")]
    for error, recorded, reason in cases:
        job = Job(f"ctx.effect('k', lambda: fail({error}))")
        assert ((await agent.run(job)).reason, job.calls[-1].outcome) == (reason, recorded)


async def test_a_result_that_cannot_be_stored_is_still_recorded_as_done(agent):
    job = Job("ctx.effect('k', object)")
    assert "effect 'k' happened" in (await agent.run(job)).error
    assert (job.calls[-1].outcome, job.calls[-1].value) == ("done", {"data": None})


async def test_looking_up(team, agent):
    found = Job("ctx.effect('k', send, lookup=lambda: 0)", answers=[LOOK_UP])
    assert output(await agent.run(found)) == 0
    assert (found.calls[0].can_look_up, found.calls[1].outcome, sent(team)) == (True, "done", 0)

    for lookup in ("False", "1 / 0"):
        unclear = Job(f"ctx.effect('k', send, lookup=lambda: {lookup})", answers=[LOOK_UP])
        assert ((await agent.run(unclear)).reason, len(unclear.calls)) == ("error", 1)

    absent = Job("ctx.effect('k', send, lookup=lambda: None)", answers=[LOOK_UP, CallAnswer(outcome="busy"), GO])
    assert output(await agent.run(absent)) == [1, 2]
    assert [call.not_found for call in absent.calls[:3]] == [None, 5, None]
    assert sent(team) == 1


async def test_a_wrong_or_refused_effect_never_acts(team, agent):
    cases = {
        "ctx.effect('k', send, compensate=lambda result: 0)": "no lambda or closure",
        "ctx.effect('k', send, scope='world')": "not 'world'",
        "ctx.effect('k', 'result')": "needs a function",
        "ctx.effect(1, send)": "a key is a string",
        "ctx.effect('k' * 300, send)": "at most 256 characters",
        "ctx.effect('k', send)": "not allowed",
    }
    for code, words in cases.items():
        assert words in (await agent.run(Job(code, answers=[CallAnswer(outcome="refused", error="not allowed")]))).error
    assert sent(team) == 0


async def test_checkpoints_and_once_outlast_the_attempt(team, agent):
    journal = {}
    steps = [
        ("ctx.restore('fresh')", "fresh"),
        ("ctx.checkpoint('x' * 70_000)", None),
        ("ctx.checkpoint(None)", None),
        ("ctx.once('state', send)", [1, 2]),
        ("ctx.once('state', send)", [1, 2]),
        ("ctx.restore('fresh')", None),
    ]
    assert [await output_of(agent, code, journal=journal) for code, _ in steps] == [result for _, result in steps]
    assert sent(team) == 1


async def test_a_delegation_ends_the_attempt_and_is_replayed(agent):
    code = "ctx.delegate_all([('a', 1), ('b', 2)])"
    first = Job(code)
    task = asyncio.create_task(agent.run(first))
    await first.progress.get()
    task.cancel()
    await asyncio.wait([task])

    done = TaskResult(output={"data": "one"})
    second = Job(code, answers=[CallAnswer(outcome="recorded", results=[done, done])])
    assert output(await agent.run(second)) == ["one", "one"]
    assert second.calls == first.calls

    failed = Job(code, answers=[CallAnswer(outcome="recorded", results=[done, TaskResult(error="no disk")])])
    assert (await agent.run(failed)).error.startswith("DelegationFailed: agent 'b' failed: no disk")
    assert await output_of(agent, "ctx.delegate_all([])") == []


async def test_a_repeated_delegation_has_its_own_key(team):
    agent = await team.python("def work(input, ctx): [ctx.delegate('a', n, key=key) for n, key in input]")
    answer = CallAnswer(outcome="recorded", results=[TaskResult(output={"data": 0})])
    job = Job([[1, None], [1, None], [2, None], [1, "mine"]], answers=[answer] * 4)
    output(await agent.run(job))
    assert len({call.key for call in job.calls}) == 4 and job.calls[3].key == "mine"


async def test_handing_off(agent):
    assert await agent.run(Job("ctx.handoff('b') or 1 / 0")) == HandedOff("b")
    assert await agent.run(Job("ctx.handoff('b', None)")) == HandedOff("b", {"data": None})
    assert "needs an agent's name" in (await agent.run(Job("ctx.handoff('')"))).error


async def test_usage_progress_and_summary(team):
    agent = await team.python("""
        def work(input, ctx):
            ctx.usage(tokens=input); ctx.progress("half"); ctx.summary("s" * 9000)
            if input == 6: os._exit(1)
    """)
    job = Job(5)
    assert len((await agent.run(job)).summary) <= 2000
    assert (job.usage, job.progress.get_nowait()) == ([{"tokens": 5, "cost_usd": 0, "calls": 0}], "half")
    dying = Job(6)
    await agent.run(dying)
    assert dying.usage[0]["tokens"] == 6
    assert "tokens is -1" in (await agent.run(Job(-1))).error


async def test_threads_and_tasks_share_one_ctx(team):
    agent = await team.python("""
        from concurrent.futures import ThreadPoolExecutor
        acted = []
        def act(n): acted.append(n); time.sleep(0.01); return n
        async def act_later(n): await asyncio.sleep(0.01); return act(n)
        def work(input, ctx):
            acted.clear()
            with ThreadPoolExecutor(8) as pool:
                return list(pool.map(lambda n: ctx.effect(str(n), lambda: act(n)), input)), sorted(acted)
        async def tasks(input, ctx):
            acted.clear()
            return await asyncio.gather(*(ctx.effect(str(n), lambda n=n: act_later(n)) for n in input)), sorted(acted)
        def nested(input, ctx): ctx.effect("k", lambda: ctx.effect("k", int))
    """)
    keys = [number // 2 for number in range(16)]
    for function in ("tools:work", "tools:tasks"):
        assert await output_of(agent, keys, function=function) == [keys, list(range(8))]
    assert "inside itself" in (await agent.run(Job(function="tools:nested"))).error


async def test_an_old_ctx_cannot_speak_for_a_later_attempt(team):
    agent = await team.python("""
        seen = []
        def work(input, ctx): seen.append(ctx); seen[0].usage(tokens=1)
    """)
    assert await agent.run(Job()) == Succeeded({"data": None})
    later = Job()
    assert "has ended" in (await agent.run(later)).error and later.usage == []
