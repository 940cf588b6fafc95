from contextlib import ExitStack

import pytest

from tests.simulator.world import World


@pytest.fixture
def stage():
    """Makes a `World`, which is closed after the test."""
    with ExitStack() as worlds:
        yield lambda agents, **options: worlds.enter_context(World(agents, **options))
