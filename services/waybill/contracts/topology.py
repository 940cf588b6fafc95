"""The broker's addresses. Each durable queue has an exchange of the same name, so that logins can be confined."""

from typing import NamedTuple

REPORTS = "waybill.reports"  # workers to any one orchestrator
HEARTBEATS = "waybill.heartbeats"  # workers to every orchestrator
DEAD_LETTERS = "waybill.dead"


def mailbox(project: str, agent: str) -> str:
    """Shared by the agent's workers. Each message in it is a single request."""
    return f"waybill.{project}.agent.{agent}"


def worker_queue(project: str, worker: str) -> str:
    """Private to one worker, and gone with it. Under an agent's own login, the worker's id starts with `AGENT.`."""
    return f"waybill.{project}.worker.{worker}"


class Speaker(NamedTuple):
    """Who the channel says published a message. The orchestrator's login has no project or agent: it speaks for all."""

    project: str | None = None
    agent: str | None = None

    def speaks_for(self, project: str, agent: str) -> bool:
        return self.agent is None or self == (project, agent)
