"""A step is drawn as a `Sketch`, which gives the plan's text and tells the oracle what it means."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.simulator.cast import Script

AGENTS = ("a", "b")
RISKY = "sender"
DOERS = (*AGENTS, RISKY)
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
        return self.agent in DOERS and self.items is None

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


@dataclass
class Draft:
    """One version of a plan."""

    steps: list[Sketch]
    options: dict = field(default_factory=dict)

    def as_plan(self):
        return self.options | {"steps": [step.as_step() for step in self.steps]}
