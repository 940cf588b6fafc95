"""The agents, commands and measures that these stories share."""

from waybill.agents.errors import Transient
from waybill.contracts.errors import StepError
from waybill.contracts.plan import Budget, Plan
from waybill.core.commands import Replan, SetBudget
from waybill.core.graph import compile_plan

DAY = 86400


async def echo(data, ctx):
    return data


async def work(order, ctx):
    """Does what its input says. A list has an entry for each attempt, and the last one goes on holding."""
    if isinstance(order, list):
        order = order[min(ctx.attempt, len(order)) - 1]
    ctx.usage(**order.get("spend", {}))
    await ctx.sleep(order.get("seconds", 0))
    if "fail" in order:
        raise StepError(order["fail"])
    if "transient" in order:
        raise Transient("not yet", retry_after=order["transient"])
    return order.get("say", "ok")


AGENTS = {"echo": echo, "work": (work, {"concurrency": 16})}


def step(step_id, agent="echo", given=1, **options):
    return {"id": step_id, "agent": agent, "input": given, **options}


def alone(step_id, agent="echo", given=1, **options):
    return step(step_id, agent, given, wait_for=[], **options)


def each(step_id, agent, items, **options):
    return {"id": step_id, "agent": agent, "for_each": items, **options}


def replan(world, plan=None, run_id="r", *, redo=None, confirmed=False, version=None, **inputs):
    """With no plan, it is a retry."""
    plan = {"steps": plan} if isinstance(plan, list) else plan
    graph = compile_plan(Plan.model_validate(plan)) if plan else world.graphs[run_id]
    values = world.step("", run_id).inputs | {name: world.artifacts.keep(data) for name, data in inputs.items()}
    world.command(Replan(run_id, graph, values, version or world.run(run_id).version, redo, confirmed))


def set_budget(world, step_id="", run_id="r", **limits):
    world.command(SetBudget(run_id, step_id, Budget(**limits)))


def reaches(world, step_id, state, run_id="r"):
    return world.until(lambda: (found := world.step(step_id, run_id)) and found.state == state and found)


def blocked(world, run_id="r"):
    """Waits until only a person can move the run, and returns its questions by step."""
    world.until(lambda: world.run(run_id).state != "RUNNING")
    world.wait(1)
    assert world.run(run_id).state == "BLOCKED"
    return {name: found.question for name, found in world.steps(run_id).items() if found.question}


def states(world, *step_ids):
    return [world.step(step_id).state for step_id in step_ids]


def counts(world, *step_ids):
    """How often each step's agent really ran."""
    return [len(world.ran(step_id)) for step_id in step_ids]


def order(world):
    return [execution.request.step_id for execution in world.executions]


class Crowd:
    """The most executions that ever ran at once, of those that `counted` picks."""

    def __init__(self, world, counted=lambda execution: True):
        self.most = 0
        self._running = set()
        self._counted = counted
        world.observe(self)

    def on_started(self, execution):
        if self._counted(execution):
            self._running.add(execution)
            self.most = max(self.most, len(self._running))

    def on_ended(self, execution):
        self._running.discard(execution)
