"""The soak's plans, each with what must come of it."""

from dataclasses import dataclass, field

from tests.fleet.harness import SHELL, WORK

AGENTS = {
    "add": WORK | {"python": "soak_agents:add", "concurrency": 16},
    "judge": WORK | {"python": "soak_agents:judge", "concurrency": 4},
    "shell": SHELL | {"output": "json"},
}
ATTEMPTS = 50  # faults use them up


@dataclass
class Job:
    steps: list[dict] = field(default_factory=list)
    executed: list[str] = field(default_factory=list)  # the ids of the steps that workers must do
    effects: list[str] = field(default_factory=list)
    total: int = 0  # the last step's sum

    def add(self, number, *, after=None, executed=("",), step=None, **input):
        """Adds a step after the last one. `executed` holds the endings of the ids of what workers do for it."""
        name = f"s{len(self.steps)}"
        if after is None:
            after = [f"{{{{ steps.{each['id']}.output }}}}" for each in self.steps[-1:]]
        input = {"number": number, "after": after, **input}
        self.steps.append({"id": name, "agent": "add", "input": input, "max_attempts": ATTEMPTS, **(step or {})})
        self.executed += [name + ending for ending in executed]
        self.total += number


def chain(random):
    job, number = Job(), random.randrange(1000)
    script = f"""printf '{{"sum": {number}, "by": ["%s", %s]}}' $WAYBILL_STEP_ID $WAYBILL_EPOCH"""
    job.add(number, step={"agent": "shell", "input": script})
    for _ in range(random.randint(5, 20)):
        job.add(random.randrange(1000), seconds=random.choice([0, 0, 0.02, 0.2]))
    return job


def fan_out(random):
    job = Job()
    items = [
        {"number": random.randrange(1000), "seconds": random.choice([0, 0.05])} for _ in range(random.randint(10, 90))
    ]
    endings = [f"[{place}]" for place in range(len(items))]
    job.add(sum(item["number"] for item in items), executed=endings, step={"for_each": items, "input": "{{ item }}"})
    job.add(0, after="{{ steps.s0.output }}")
    return job


def checked(random):
    job, checks = Job(), [{"expect": "{{ output.sum >= input.number }}"}, {"agent": "judge"}]
    for _ in range(random.randint(3, 8)):
        job.add(random.randrange(1000), executed=["", ":1"], step={"accept": checks})
    return job


def effects(random):
    job = Job()
    for place in range(random.randint(10, 25)):
        job.effects.append(f"k{place}")
        job.add(random.randrange(1000), effect=f"k{place}", look_up=random.random() < 0.5)
    return job


def delegation(random):
    job = Job()
    for _ in range(random.randint(1, 3)):
        leaves = [{"number": random.randrange(1000)} for _ in range(4)]
        tasks = [*leaves[:2], {"number": 0, "delegate": leaves[2:]}]
        job.add(random.randrange(1000), delegate=tasks, executed=["", ":1", ":2", ":3", ":3:1", ":3:2"])
        job.total += sum(leaf["number"] for leaf in leaves)
    return job


KINDS = (chain, fan_out, checked, effects, delegation)


def held():
    """Its first attempt waits at a gate, so its worker is sure to hold a step."""
    job = Job()
    job.add(1, hold=True)
    return job


def probe():
    job = Job()
    job.add(1)
    job.add(2)
    return job
