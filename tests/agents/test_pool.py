"""Quick steps share a few runners, and that must never hold up slow ones."""

import asyncio

from tests.agents.support import Job


async def test_steps_that_need_each_other_all_run_after_a_spell_of_quick_ones(team):
    agent = await team.python(
        """
        import time
        from pathlib import Path

        def work(name):
            if name:
                Path(f"{name}.here").touch()
                while len(list(Path().glob("*.here"))) < 12:
                    time.sleep(0.01)
        """
    )
    for _ in range(100):
        await agent.run(Job(None))
    outcomes = await asyncio.gather(*(agent.run(Job(f"n{number}")) for number in range(12)))
    assert [outcome.output for outcome in outcomes] == [{"data": None}] * 12
