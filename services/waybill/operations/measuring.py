"""A project's backlog, and all its figures for one scrape."""

import asyncio
import time
from collections import Counter
from contextlib import suppress

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.errors import WaybillError
from waybill.ledger.load import agent_loads, arrears
from waybill.operations.backend import Backend
from waybill.orchestrator.counting import zeros
from waybill.telemetry.figures import Figures, Series

LEDGER_PATIENCE_SECONDS = 5.0  # Prometheus gives up after 10


class AgentBacklog(Message):
    ready: int = Field(description="Steps that wait for nothing but a worker")
    running: int
    backlog: int = Field(description="Their sum")


class Backlog(Message):
    agents: dict[str, AgentBacklog] = Field(description="Each of the team's agents")


async def backlog(backend: Backend) -> Backlog:
    loads = await agent_loads(backend.ledger, (await backend.team(fresh=True)).agents)
    return Backlog(
        agents={
            agent: AgentBacklog(ready=load.ready, running=load.owned, backlog=load.ready + load.owned)
            for agent, load in loads.items()
        }
    )


async def figures(backend: Backend, *, is_ready: bool) -> Figures:
    """While the ledger is away its gauges are left out, since a zero would scale the workers away."""
    numbers: dict[Series, float] = {("waybill_orchestrator_ready",): is_ready}
    with suppress(WaybillError, TimeoutError):
        async with asyncio.timeout(LEDGER_PATIENCE_SECONDS):
            numbers |= await _from_the_ledger(backend)
    return backend.desk.figures.beside(numbers)


async def _from_the_ledger(backend: Backend) -> dict[Series, float]:
    ledger, agents = backend.ledger, (await backend.team(fresh=True)).agents
    loads, late, now = await agent_loads(ledger, agents), await arrears(ledger), time.time()
    workers = Counter(agent for beat in backend.workers() for agent in beat.agents)
    numbers = zeros(agents) | {
        ("waybill_outbox_messages",): late.unsent,
        ("waybill_outbox_lag_seconds",): max(now - (late.unsent_since or now), 0),
        ("waybill_dead_letters",): await ledger.dead_letters.count(),
        ("waybill_open_runs",): late.open_runs,
    }
    for agent, load in loads.items():
        numbers |= {
            ("waybill_backlog_steps", agent): load.ready + load.owned,
            ("waybill_ready_steps", agent): load.ready,
            ("waybill_running_steps", agent): load.owned,
            ("waybill_held_steps", agent): load.held,
            ("waybill_mailbox_depth", agent): load.mailed,
            ("waybill_mailbox_age_seconds", agent): max(now - late.mailed_at.get(agent, now), 0),
            ("waybill_workers", agent): workers[agent],
        }
    return numbers
