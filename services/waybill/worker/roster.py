"""The agents that a worker serves, and how much room each has."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from waybill.contracts.envelope import RejectBody, Request
from waybill.contracts.team import AgentSpec

MAILBOX_SLOTS = 32  # twice the widest window of a mailbox's reader


@dataclass
class Invitation:
    """A session is ready for one request of an interactive agent: this task's, or any."""

    task_id: str | None
    dispatch: int | None = None  # of the request that was accepted
    objection: str | None = None
    passed_over: int = 0


class Roster:
    def __init__(self) -> None:
        self.specs: dict[str, dict[str, AgentSpec]] = {}  # by agent and revision, the most recently wanted last
        self.used: Counter[str] = Counter()
        self.closed = False
        self.interactive: set[str] = set()
        self.invitations: dict[str, Invitation] = {}  # by agent
        self.concurrency: dict[str, int] = {}

    def add(self, agent: str, spec: AgentSpec) -> None:
        self.specs.setdefault(agent, {}).pop(spec.revision, None)
        self.specs[agent][spec.revision] = spec
        self.concurrency[agent] = spec.concurrency
        (self.interactive.add if spec.interactive else self.interactive.discard)(agent)

    def free(self, agent: str) -> int:
        return 0 if self.closed else self.concurrency[agent] - self.used[agent]

    def wanted(self, agent: str) -> int:
        """How many requests to take from its mailbox."""
        free = self.free(agent)
        return min(free, int(agent in self.invitations)) if agent in self.interactive else free

    def spare(self, agent: str) -> int:
        """Free slots beyond those that keep its mailbox flowing; negative if it lacks some of these."""
        return self.free(agent) - MAILBOX_SLOTS

    def may_refill(self, agent: str) -> bool:
        """Whether a slot that is still taken may be offered as a ticket."""
        return self.free(agent) >= 0 and agent not in self.interactive

    def served(self) -> list[tuple[str, dict[str, AgentSpec]]]:
        """An interactive agent counts only while a session works, so that its steps do not wait for one for ever."""
        return [each for each in self.specs.items() if each[0] not in self.interactive or self.used[each[0]]]

    def objection(self, request: Request, others: Iterable[Request]) -> RejectBody | None:
        """Why this worker should not run the request beside the others, room aside. With none, it must accept."""
        if request.recipient not in self.interactive:
            return self._misfit(request, others)
        invitation = self.invitations.get(request.recipient)
        if invitation is None or invitation.task_id not in (None, request.task_id):
            if invitation:
                invitation.passed_over += 1
            return RejectBody(reason="busy")
        del self.invitations[request.recipient]
        if misfit := self._misfit(request, others):
            invitation.objection = misfit.detail or "it must not share a worker with a step that is running here"
        else:
            invitation.dispatch = request.dispatch
        return misfit

    def _misfit(self, request: Request, others: Iterable[Request]) -> RejectBody | None:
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
