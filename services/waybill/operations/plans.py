"""Compiled plans, by the hash of their content."""

from typing import Any

from waybill.contracts.errors import Refused
from waybill.contracts.values import digest
from waybill.core.graph import Graph
from waybill.files import parse_plan

MAX_CACHED_STEPS = 30_000


class Plans:
    def __init__(self) -> None:
        self._graphs: dict[str, Graph] = {}
        self._steps = 0

    def find(self, plan_hash: str) -> Graph | None:
        return self._graphs.get(plan_hash)

    def compile(self, data: Any) -> Graph:
        try:
            content = digest(data)
        except ValueError as error:
            raise Refused(f"the plan is not JSON: {error}") from None
        return self.find(content) or self.keep(parse_plan(data), content)

    def keep(self, graph: Graph, content: str | None = None) -> Graph:
        if (content := content or graph.hash) not in self._graphs:
            if self._steps > MAX_CACHED_STEPS:
                self._graphs, self._steps = {}, 0
            self._graphs[content] = graph
            self._steps += len(graph.nodes) + 100  # so that small plans are bounded too
        return graph


def agents_of(graph: Graph) -> set[str]:
    """Those that the plan names. Delegation, hand-off and reassignment can reach others."""
    specs = [node.spec for node in graph.nodes.values()]
    return {
        agent
        for spec in specs
        for agent in (spec.agent, spec.decider, *(check.agent for check in spec.accept))
        if agent
    }
