"""The steps as the receipts have told of them so far, each with its definition in the plan that was submitted."""

from dataclasses import dataclass

from tests.simulator.invariants.base import Checker

_FIELDS = ("agent", "lane", "input", "line", "epoch")


@dataclass(eq=False)
class Known:
    """A later plan version makes a new one."""

    task: str
    role: str
    parent: "Known | None"
    node: object
    agent: str | None = None
    lane: str | None = None
    line: str | None = None
    input: dict | None = None
    epoch: int = 0

    @property
    def lineage(self):
        return [self, *self.parent.lineage] if self.parent else [self]

    @property
    def is_planned(self):
        return self.role in ("step", "item")


def is_silence(known, receipt):
    """The receipt ends a wait that nobody answered."""
    if known.agent not in ("user", "commander") or receipt["actor"] == "user":
        return False
    is_end = receipt["state"] in ("FAILED", "SKIPPED") and "nobody answered" in (receipt["changes"].get("error") or "")
    return is_end or receipt["kind"] == "defaulted"


class Tree(Checker):
    """It observes before the checkers that read it."""

    def __init__(self, world):
        super().__init__(world)
        self.known = {}
        self.team = world.team  # as the orchestrator of the present commit has it

    def __getitem__(self, task):
        return self.known[task]

    def on_commit(self, orchestrator, items, commit):
        self.team = orchestrator.team or self.world.team

    def on_receipt(self, task, receipt):
        changes, run_id = receipt["changes"], receipt["run_id"]
        if receipt["kind"] in ("submitted", "created"):
            graph = self.world.graphs[run_id]
            parent = self.known[f"{run_id}/{changes['parent']}"] if "parent" in changes else None
            node = graph.nodes.get(changes.get("node", ""), graph.root)
            self.known[task] = Known(task, changes.get("role", "step"), parent, node)
        known = self.known[task]
        for name in _FIELDS:
            if name in changes:
                setattr(known, name, changes[name])


class TreeChecker(Checker):
    def __init__(self, world, tree):
        super().__init__(world)
        self.tree = tree
