"""Steps for the tests' agents, and what tests ask about their runs."""

from collections import Counter

import psutil

from tests.fleet import until
from tests.servers.warden import is_alive


def does(function, **arguments):
    return {"do": function, **arguments}


def step(step_id, input=None, agent="work", **fields):
    """It waits only for the steps that it names."""
    return {"id": step_id, "agent": agent, "input": input, "wait_for": [], **fields}


def chain(length, **arguments):
    """Its output is its length."""
    values = [1, *(f"{{{{ steps.s{place}.output + 1 }}}}" for place in range(length - 1))]
    return [step(f"s{place}", {"value": value, **arguments}) for place, value in enumerate(values)]


def executions(fleet, run):
    return Counter(start.step for start in fleet.facts.starts(run))


def finishes_once(fleet, run):
    """Waits for the output, and checks that each step with an agent was executed once."""
    result = fleet.api.wait(run)
    assert executions(fleet, run) == {
        step_id: 1 for step_id, each in result["steps"].items() if each["agent"] not in (None, "user")
    }
    return result["output"]


def receipts_of(fleet, run, kind):
    return [receipt for receipt in fleet.api.receipts(run) if receipt["kind"] == kind]


def await_death(*pids):
    def is_dead(pid):
        try:
            return not is_alive(psutil.Process(pid))
        except psutil.NoSuchProcess:
            return True

    until(lambda: all(map(is_dead, pids)), f"the processes {pids} to end")
