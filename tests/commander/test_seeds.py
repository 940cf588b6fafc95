"""Random talk under faults. The simulator's invariants hold throughout, replay among them, and every run ends."""

import os
from contextlib import suppress
from random import Random

import pytest
from waybill.contracts.errors import Refused, StepError
from waybill.core import talk
from waybill.core.commands import Say

from tests.features.support import AGENTS, work
from tests.simulator.world import World

SEEDS = int(os.environ.get("WAYBILL_TALK_SEEDS", "30"))
CHECK = [{"expect": "{{ output is not none }}"}]


def random_plan(chance):
    steps = []
    for name in chance.sample("abcdef", chance.randint(1, 4)):
        order = chance.choice([{}, {}, {"seconds": 3}, {"fail": "broken"}])
        step = {"id": name, "agent": "work", "input": order, "accept": CHECK * (chance.random() < 0.95)}
        if chance.random() < 0.3:
            step |= {"for_each": [{}, {"seconds": 1}, order], "input": "{{ item }}"}
        elif chance.random() < 0.4:  # an earlier plan's step, perhaps, or none at all
            step["input"] = order | {"say": f"{{{{ steps.{chance.choice('abcdef')}.summary }}}}"}
        steps.append(step | ({"wait_for": []} if chance.random() < 0.5 else {}))
    return {"steps": steps}


async def work_or_talk(given, ctx):
    return "an answer" if isinstance(given, str) else await work(given, ctx)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_seed(seed):
    async def lead(given, ctx):
        chance = Random(f"{seed} {ctx.step_id} {ctx.review and ctx.review.round}")
        await ctx.sleep(chance.random())
        if chance.random() < 0.05:
            raise StepError("no model")
        replies = ["words", {"hint": "h"}, {"hint": "h"}, {"hint": "h", "terminate": True}, {"terminate": True}]
        choices = ["retry", "skip", "replan h", "replan h", "reassign echo", "ask why", "abort"]
        outputs = {"reply": chance.choice(replies), "plan": random_plan(chance), "decision": chance.choice(choices)}
        return outputs.get(ctx.brief["part"], "merged")

    agents = AGENTS | {"commander": lead, "organizer": lead, "work": work_or_talk}
    with World(agents, seed=seed, workers=2, orchestrators=2) as world:
        chance = world.random
        world.delays = lambda message: [chance.expovariate(20) for _ in range(chance.choice([0, *[1] * 8, 2]))]
        world.submit(talk.first_plan("goal", 0, {}, approve_plans=seed % 4 == 0), request="goal")
        for turn in range(200):
            world.wait(chance.uniform(0, 3))
            if turn > 8 and world.outcomes["r"]:
                break
            with suppress(Refused):
                if turn < 8 and chance.random() < 0.5:
                    world.command(Say("r", str(turn), "more", chance.choice([None, None, None, *"ab"])))
                for step in [each for each in world.steps().values() if each.question]:
                    world.answer(step.id, chance.choice([it for it in step.question["options"] if "AGENT" not in it]))
            if turn < 8 and chance.random() < 0.2:
                chance.choice([it for it in world.orchestrators if it.alive]).crash()
                world.add_orchestrator()
        assert world.outcomes["r"]
        world.check()
        assert all(step.closed for step in world.steps().values())
