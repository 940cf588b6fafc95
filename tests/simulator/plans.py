"""Random plans. Each step is drawn as a `Sketch`, which gives the plan's text and tells the oracle what it means."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.simulator import scripts
from tests.simulator.scripts import Script

AGENTS = ("a", "b")
JUDGE = "judge"
CAPABILITY = "edit"


@dataclass
class Sketch:
    id: str
    script: Script
    agent: str | None
    visible: list["Sketch"]  # the earlier steps that it may name
    in_item: bool
    waits_for: list[str] = field(default_factory=list)
    reads: list[str] = field(default_factory=list)
    when_even: str | None = None  # it runs only if this step gave an even number
    items: list[int] | str | None = None  # a list, or the step that gives one
    members: list["Sketch"] = field(default_factory=list)
    checks: list[tuple[dict, Callable]] = field(default_factory=list)  # each with whether an output passes it
    options: dict = field(default_factory=dict)  # written into the plan as they are

    @property
    def gives_number(self):
        return self.agent in AGENTS and self.items is None

    @property
    def needs(self):
        named = [self.when_even, self.items if isinstance(self.items, str) else None]
        return [*self.waits_for, *self.reads, *filter(None, named)]

    def as_step(self):
        step = {"id": self.id, "wait_for": self.waits_for, **self.options}
        if name := self.when_even:
            step["when"] = f"{{{{ steps.{name}.output is not none and steps.{name}.output.n % 2 == 0 }}}}"
        if self.items is not None:
            step["for_each"] = (
                f"{{{{ steps.{self.items}.output.list }}}}" if isinstance(self.items, str) else self.items
            )
        if self.members:
            return step | {"steps": [member.as_step() for member in self.members]}
        given = {"script": self.script.name} | {name: f"{{{{ steps.{name}.output }}}}" for name in self.reads}
        if self.in_item or self.items is not None:
            given["item"] = "{{ item }}"
        return step | {"agent": self.agent, "input": given, "accept": [check for check, _ in self.checks]}


class Author:
    """Writes one seed's plans, with some of the traits: a few that meet often find more than all that meet seldom."""

    def __init__(self, random, cast, size):
        self.random = random
        self.cast = cast
        self.size = size
        self._traits = [(trait, 2 * chance) for trait, chance in TRAITS.items() if random.random() < 0.45]

    def steps(self, count, outer=(), prefix="s"):
        random, steps = self.random, []
        for number in range(count):
            script, agent = self.cast.new_script(), random.choice(AGENTS)
            step = Sketch(f"{prefix}{number}", script, agent, [*outer, *steps], in_item=prefix != "s")
            for earlier in random.sample(step.visible, min(len(step.visible), random.choice((0, 1, 1, 2)))):
                (step.reads if random.random() < 0.8 else step.waits_for).append(earlier.id)
            step.options = {"retry_delay": random.choice((0.01, 0.1, 0.7)), "max_attempts": random.choice((1, 2, 3, 3))}
            if route := random.choice(("abort_plan", "continue", "continue", "ask_commander", None)):
                step.options["on_failure"] = route
            script.acts += [scripts.Spend(random.randint(1, 99)), scripts.Work(random.choice((0, 0.01, 0.1, 0.4)))]
            for trait, chance in self._traits:
                if step.agent in AGENTS and random.random() < chance:
                    trait(self, step)
            steps.append(step)
        return steps

    def add(self, script, act):
        script.acts.insert(self.random.randint(0, len(script.acts)), act)

    def numbered(self, step):
        choices = [each.id for each in step.visible if each.gives_number]
        return self.random.choice(choices) if choices else None


def conditional(author, step):
    step.when_even = author.numbered(step)


def fanned_out(author, step):
    named = author.numbered(step) if author.random.random() < 0.4 else None
    step.items = None if step.in_item else named or list(range(author.random.randint(0, author.size + 1)))


def grouped(author, step):
    if not step.in_item:
        fanned_out(author, step)
        step.agent, step.reads, step.members = None, [], author.steps(2, step.visible, prefix=f"{step.id}m")
        step.options = {name: value for name, value in step.options.items() if name == "on_failure"}


def approval(author, step):
    step.agent, step.script.verdict = "user", author.random.choice((True, True, True, False, None))
    if step.script.verdict is None:  # nobody answers
        step.options["timeout"] = 1


def checked(author, step):
    script = step.script
    script.verdict = author.random.choice((True, True, True, False, None))
    if has_file := author.random.random() < 0.8:
        script.acts.append(scripts.WriteFile())
    kinds = [
        ({"expect": "{{ output.n % 5 > 0 }}"}, lambda output: output["n"] % 5 > 0),
        ({"schema": {"properties": {"list": {"maxItems": 2}}}}, lambda output: len(output["list"]) <= 2),
        ({"files": ["*.txt"]}, lambda output: has_file),
        ({"agent": JUDGE}, lambda output: script.verdict),
        ({"agent": "user"}, lambda output: script.verdict),
    ]
    step.checks = author.random.sample(kinds, author.random.randint(1, 2))


def unsafe(author, step):
    step.options["repeatable"] = False


def privileged(author, step):
    step.options["requires"] = [CAPABILITY]


def large(author, step):
    step.script.large = True


def failing(author, step):
    author.add(step.script, scripts.Fail())


def stumbling(author, step):
    author.add(step.script, scripts.Stumble(author.random.randint(1, 3)))


def hanging(author, step):
    step.options["timeout"] = 1.5
    author.add(step.script, scripts.Hang(author.random.choice((0, 1, 1, 2))))


def long_running(author, step):
    author.add(step.script, scripts.Work(author.random.uniform(1, 8)))


def deadly(author, step):
    author.add(step.script, scripts.KillWorker(author.random.choice((1, 1, 2, 3))))


def checkpointing(author, step):
    author.add(step.script, scripts.Checkpoint())


def handing_off(author, step):
    author.add(step.script, scripts.HandOff(author.random.choice(AGENTS)))


def effectful(author, step, script=None):
    choice = author.random.choice
    kind, reach = choice(("plain", "idempotent", "findable")), choice(("step", "step", "run", "project"))
    mishap = choice((None, None, None, None, "refused", "before", "after"))
    author.add(script or step.script, scripts.Effect(kind, reach, choice((True, False)), choice((0.01, 0.2)), mishap))


def contending(author, step):
    author.add(step.script, scripts.Effect(author.random.choice(("plain", "findable")), "project", True, 0.2))


def delegating(author, step, script=None):
    random, child = author.random, author.cast.new_script()
    child.acts += [scripts.Spend(7), random.choice([scripts.Work(0.1)] * 4 + [scripts.Stumble(1), scripts.Fail()])]
    if random.random() < 0.4:
        random.choice((effectful, effectful, delegating))(author, step, child)
    author.add(script or step.script, scripts.Delegate(random.choice(AGENTS), child, random.randint(1, 2)))


# With the chance that a step has each. Those that take the step away from its agent come first.
TRAITS = {
    conditional: 0.1,
    grouped: 0.06,
    fanned_out: 0.15,
    approval: 0.06,
    checked: 0.15,
    unsafe: 0.15,
    privileged: 0.15,
    large: 0.03,
    failing: 0.07,
    stumbling: 0.1,
    hanging: 0.06,
    long_running: 0.06,
    deadly: 0.04,
    checkpointing: 0.08,
    handing_off: 0.1,
    effectful: 0.3,
    contending: 0.12,
    delegating: 0.08,
}
