from contextlib import ExitStack

import pytest

from tests.features.support import AGENTS
from tests.simulator.world import World


@pytest.fixture
def stage():
    """Makes a `World` with the usual agents and any others."""
    with ExitStack() as worlds:

        def make(agents=None, *, team=None, **options):
            world = worlds.enter_context(World(AGENTS | (agents or {}), **options))
            if team:
                world.apply_team(world.team.agents, **team)
            return world

        yield make
