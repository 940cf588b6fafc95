"""A project at a glance."""

from waybill.contracts.heartbeat import Heartbeat
from waybill.contracts.team import Team
from waybill.core.state import Run
from waybill.operations.backend import Backend
from waybill.operations.listings import Activity, AgentSummary, Overview, RunSummary
from waybill.operations.requests import ListRequest


async def overview(backend: Backend, request: ListRequest) -> Overview:
    """The newest runs, each agent's backlog and workers, and how many dead letters there are."""
    history = backend.ledger.history
    runs, loads = await history.runs(request.limit), await history.loads()
    team, workers = await backend.team(fresh=True), backend.workers()
    agents = {}
    for agent in sorted({*team.agents, *loads, *(agent for beat in workers for agent in beat.agents)}):
        load = loads.get(agent, {})
        agents[agent] = AgentSummary(
            queued=load.get("queued", 0),
            mailed=load.get("mailed", 0),
            running=load.get("owned", 0),
            workers=sorted(beat.worker for beat in workers if agent in beat.agents),
            warning=service_warning(backend, agent, team) if backend.is_fleet else None,
        )
    summaries = [summary_of(backend, run) for run in runs]
    return Overview(
        runs=summaries,
        agents=agents,
        dead_letters=await backend.ledger.dead_letters.count(),
        activity=activity_of(workers, request.limit),
    )


def activity_of(workers: list[Heartbeat], limit: int, run_id: str | None = None) -> list[Activity]:
    vocal = {number: (beat, it) for beat in workers for number, it in beat.attempts.items() if it.progress or it.output}
    if run_id:
        vocal = {number: each for number, each in vocal.items() if each[1].task_id.startswith(f"{run_id}/")}
    found = []
    for beat, held in (vocal[number] for number in sorted(vocal, reverse=True)[:limit]):
        run_id, _, step_id = held.task_id.partition("/")
        found.append(
            Activity(
                run_id=run_id,
                step_id=step_id,
                agent=held.agent,
                worker=beat.worker,
                progress=held.progress,
                live_output=held.output,
            )
        )
    return found


def summary_of(backend: Backend, run: Run) -> RunSummary:
    return RunSummary(
        id=run.id,
        name=run.name,
        state=run.state,
        created_at=run.created_at,
        updated_at=run.updated_at,
        undriven=backend.is_undriven(run),
        asking=run.asking,
    )


def service_warning(backend: Backend, agent: str, team: Team) -> str | None:
    """Why some or all of the agent's requests would not be accepted, or their files not found."""
    if agent not in team.agents:
        return None
    serving = [beat for beat in backend.workers() if agent in beat.agents]
    if not serving and team.agents[agent].interactive:
        return f"agent {agent!r} is interactive: its steps wait until a session accepts them, through `waybill mcp`"
    if not serving:
        return f"no worker serves agent {agent!r}; start one with `waybill worker --agent {agent}`"
    revision = team.agents[agent].revision
    if others := sorted(beat.worker for beat in serving if revision not in beat.agents[agent]):
        return (
            f"agent {agent!r} is served with another revision than the team's ({revision}) by {', '.join(others)}; "
            "give workers the team file that was applied, or run `waybill team apply`"
        )
    return None
