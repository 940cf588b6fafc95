"""How much work a project has, read from the ledger so that every orchestrator gives the same answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from waybill.ledger import Ledger, rows


@dataclass
class AgentLoad:
    queued: int = 0  # in the agent's own line
    mailed: int = 0
    owned: int = 0
    held: int = 0  # in the line of a hold

    @property
    def ready(self) -> int:
        return self.queued + self.mailed


class Arrears(NamedTuple):
    mailed_at: dict[str, float]  # of each agent's oldest request
    unsent: int
    unsent_since: float | None
    open_runs: int


async def agent_loads(ledger: Ledger, agents: Iterable[str]) -> dict[str, AgentLoad]:
    query = (
        "SELECT agent, CASE WHEN lane = 'queued' AND line <> agent THEN 'held' ELSE lane END, count(*) "
        "FROM steps WHERE project = $1 AND lane IS NOT NULL GROUP BY 1, 2"
    )
    loads = {agent: AgentLoad() for agent in agents}
    async with ledger.database.reading() as session:
        for agent, place, count in await session.fetch(query, ledger.project):
            if agent in loads:
                setattr(loads[agent], place, count)
    return loads


async def arrears(ledger: Ledger) -> Arrears:
    oldest = (
        "SELECT body FROM steps WHERE project = $1 AND lane = 'mailed' AND dispatch IN "
        "(SELECT min(dispatch) FROM steps WHERE project = $1 AND lane = 'mailed' GROUP BY agent)"
    )
    unsent = "SELECT count(*), min(created_at) FROM outbox WHERE project = $1"
    open_runs = "SELECT count(*) FROM runs WHERE project = $1 AND ended_at IS NULL"
    async with ledger.database.reading() as session:
        steps = [rows.read_step(body) for (body,) in await session.fetch(oldest, ledger.project)]
        ((messages, since),) = await session.fetch(unsent, ledger.project)
        ((runs,),) = await session.fetch(open_runs, ledger.project)
    return Arrears({step.agent or "": step.mailed_at for step in steps if step.mailed_at}, messages, since, runs)
