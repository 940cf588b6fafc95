"""What a new plan version would do with each step, as far as that can be known before anything runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import TopologicalSorter

from waybill.contracts.errors import StepError
from waybill.contracts.receipt import State
from waybill.contracts.values import Value, Values
from waybill.core.graph import Graph, Node
from waybill.core.lifecycle import PEOPLE
from waybill.core.revision import Fate, top_level
from waybill.core.scope import NULL, Scope
from waybill.core.state import Step
from waybill.operations.revisions import Action, Prospect

_GOOD = (State.DONE, State.VERIFIED)
_IF_OTHER_INPUT = "only if its input turns out to differ"


class Forecast:
    def __init__(
        self,
        graph: Graph,
        steps: Sequence[Step],
        fates: dict[str, Fate],
        inputs: Mapping[str, Value],
        redo: str | None,
        values: Values,
    ) -> None:
        self._nodes, self._fates, self._inputs, self._values = graph.root.children, fates, inputs, values
        self._named = {redo, *steps[0].to_redo} - {None}
        self._steps = {step.id: step for step in steps}
        self._within: defaultdict[str, list[Step]] = defaultdict(list)
        for step in steps:
            if step.state != State.SUPERSEDED:
                self._within[top_level(step.id)].append(step)
        self._actions: dict[str, Action] = {}

    def prospects(self) -> dict[str, Prospect]:
        found = {}
        for name in TopologicalSorter({name: node.needs for name, node in self._nodes.items()}).static_order():
            node = self._nodes[name]
            action, why = self._foresee(node)
            if action == "run" and node.when:
                action, why = "maybe", f"if its `when` holds: {why}"
            self._actions[name] = action
            found[name] = Prospect(fate=self._fates[name], action=action, why=why)
        gone = Prospect(fate="removed", action="drop", why="it is not in the new plan")
        return {name: found.get(name, gone) for name in self._fates}

    def stops(self) -> list[str]:
        return [
            step.parent or "" if step.role == "check" else step.id for step in self._touched() if step.lane == "owned"
        ]

    def repeats(self) -> Iterator[str]:
        """Steps that are not safe to repeat, have been started, and may now start again without having been named."""
        for step in self._touched():
            fate = self._fates[top_level(step.id)]
            is_reused = fate == "redone" and step.state in _GOOD and not self._named
            if step.unsafe and step.attempts and fate != "removed" and not is_reused and step.id not in self._named:
                yield f"step {step.id} is not safe to repeat, and may run again"

    def _touched(self) -> Iterator[Step]:
        return (step for name, fate in self._fates.items() if fate != "kept" for step in self._within[name])

    def _foresee(self, node: Node) -> tuple[Action, str]:
        fate, step = self._fates[node.id], self._steps.get(node.id)
        if fate == "kept":
            return "keep", "its result stands" if step and step.closed else "it goes on as it is"
        if fate == "new" or step is None:
            return "run", "it is new"
        if node.id in self._named:
            return "run", "it is to run again"
        doers = [each for each in self._within[node.id] if each.agent and each.role in ("step", "item")]
        lacking = sum(each.state not in _GOOD for each in doers)
        if lacking == len(doers):
            return "run", f"it is {step.state}, with no result to keep"
        # A step that is merely followed may change the world that this one works on.
        followed = [need for need in node.needs if need not in node.named or node.spec.agent in PEOPLE]
        if cause := next((need for need in followed if self._actions[need] == "run"), None):
            return "run", f"it follows {cause}, which runs"
        unsure = next((f", or if {need} runs" for need in followed if self._actions[need] == "maybe"), "")
        if node.for_each:
            inside = sorted(name for name in self._named if name and top_level(name) == node.id)
            causes = [*inside, *([f"{lacking:,} of {len(doers):,} with no result"] if lacking else [])]
            if causes:
                return "run", f"{', '.join(causes)}; any other {_IF_OTHER_INPUT}{unsure}"
            return "maybe", f"each item {_IF_OTHER_INPUT}, or its agent does{unsure}"
        if step.origin is None and step.agent != node.spec.agent:
            return "run", "its agent has changed"
        if self._has_other_input(node, step):
            return "run", "its input has changed"
        return "maybe", _IF_OTHER_INPUT + unsure

    def _has_other_input(self, node: Node, step: Step) -> bool:
        """Known only where the input is made of the run's inputs alone."""
        if node.input and not node.spec.input_from and all(path[0] == "inputs" for path in node.input.reads):
            scope = Scope({("inputs", name): value for name, value in self._inputs.items()})
            with suppress(StepError):
                return bool(scope.render(node.input, self._values) != self._values.load(step.input or NULL))
        return False
