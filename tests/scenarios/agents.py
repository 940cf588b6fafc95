"""The agents and steps that the stories share."""

from waybill.agents.errors import Transient
from waybill.contracts.errors import StepError

from tests.simulator.scripts import FOREVER


async def echo(data, ctx):
    return data


async def slow(seconds, ctx):
    """Its output tells its attempts apart."""
    ctx.usage(tokens=10)
    await ctx.sleep(seconds)
    return f"attempt {ctx.attempt}"


async def hang(data, ctx):
    await ctx.sleep(FOREVER)


async def broken(data, ctx):
    raise StepError("it is broken")


async def flaky(failures, ctx):
    if ctx.attempt <= failures:
        raise Transient("not yet")
    return "at last"


def step(step_id, agent, given=1, **options):
    return {"id": step_id, "agent": agent, "input": given, **options}


def alone(step_id, agent, given=1, **options):
    return step(step_id, agent, given, wait_for=[], **options)


def running(world, step_id, run_id="r"):
    """Waits until the step is WORKING, and returns its execution."""
    world.until(lambda: (found := world.step(step_id, run_id)) and found.state == "WORKING")
    return world.ran(step_id, run_id)[-1]


def overhear(world, kind):
    """The next such envelope, which is delivered all the same."""
    world.deliver(message := world.catch(kind))
    return message
