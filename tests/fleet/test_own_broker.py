"""What needs a RabbitMQ that no other test uses: a short consumer timeout, and a crash that damages a queue."""

import pytest

from tests.fleet.harness import AGENTS, WORK
from tests.fleet.plans import chain, does, executions, finishes_once, step
from tests.servers import RabbitMQ

CONSUMER_TIMEOUT_SECONDS = 1


@pytest.fixture(scope="module")
def rabbitmq():
    with RabbitMQ(consumer_timeout_seconds=CONSUMER_TIMEOUT_SECONDS) as server:
        yield server


def test_a_step_a_retry_delay_and_a_wait_each_outlast_the_consumer_timeout(fleet):
    fleet.scale(workers=1)
    seconds = 3 * CONSUMER_TIMEOUT_SECONDS
    slow = fleet.api.submit(step("a", {"seconds": seconds}, agent="solo"), step("b", {"value": "next"}, agent="solo"))
    delayed = fleet.api.submit(step("a", does("flaky", value="second"), retry_delay=seconds))
    waiting = fleet.api.submit(step("ok", agent="user"), step("a", {"value": "approved"}, wait_for=["ok"]))

    assert finishes_once(fleet, slow) == "next"
    assert fleet.api.wait(delayed)["output"] == "second"
    assert executions(fleet, delayed) == {"a": 2}
    fleet.api.call("answer", run_id=waiting, step_id="ok", text="approve")
    assert finishes_once(fleet, waiting) == "approved"
    assert finishes_once(fleet, fleet.api.submit(step("a", {"value": "new"}, agent="solo"))) == "new"


def test_a_mailbox_declared_just_before_the_broker_crashes_works_afterwards(fleet, rabbitmq):
    """Such a queue nearly always comes back with no leader."""
    fleet.scale(workers=1)
    agents = AGENTS | {"new": WORK}
    assert fleet.api.call("team/apply", team={"agents": agents})["problems"] == []
    rabbitmq.kill()
    fleet.write_team(agents)
    run = fleet.api.submit(step("a", {"value": "mended"}, "new"))
    rabbitmq.start()
    assert finishes_once(fleet, fleet.api.submit(*chain(3))) == 3
    assert finishes_once(fleet, run) == "mended"
