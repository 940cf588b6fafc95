"""The agents that a worker serves, and how much room each has."""

from collections import Counter
from collections.abc import Iterable

from waybill.contracts.envelope import RejectBody, Request
from waybill.contracts.team import AgentSpec


class Roster:
    def __init__(self) -> None:
        self.specs: dict[str, dict[str, AgentSpec]] = {}  # by agent and revision, the most recently wanted last
        self.used: Counter[str] = Counter()
        self.closed = False
        self._concurrency: dict[str, int] = {}

    def add(self, agent: str, spec: AgentSpec) -> None:
        self.specs.setdefault(agent, {}).pop(spec.revision, None)
        self.specs[agent][spec.revision] = spec
        self._concurrency[agent] = spec.concurrency

    def free(self, agent: str) -> int:
        return 0 if self.closed else self._concurrency[agent] - self.used[agent]

    def objection(self, request: Request, others: Iterable[Request]) -> RejectBody | None:
        """Why this worker should not run the request beside the others, room aside."""
        agent, body = request.recipient, request.body
        spec = self.specs[agent].get(body.revision)
        if spec is None:
            detail = (
                f"its definition of agent {agent!r} ({', '.join(self.specs[agent])}) is not the team's "
                f"({body.revision}); give the worker the team file that was applied, or run `waybill team apply`"
            )
            return RejectBody(reason="revision", detail=detail)
        if lacking := [name for name in body.requires if name not in spec.capabilities]:
            return RejectBody(reason="capability", detail=f"agent {agent!r} lacks the capability {', '.join(lacking)}")
        if body.suspect and any(other.body.suspect and (body.apart or other.body.apart) for other in others):
            return RejectBody(reason="crowded")
        return None
