"""Adds a commit to its project's counters, once it is known to have happened."""

from collections import Counter
from collections.abc import Container, Iterable
from datetime import datetime

from waybill.contracts.envelope import ORCHESTRATOR
from waybill.contracts.receipt import State
from waybill.core.lifecycle import RUN_OUTCOMES
from waybill.core.notes import Notes
from waybill.telemetry.figures import Figures, Series

_USAGE = {"tokens": "waybill_tokens_total", "cost_usd": "waybill_cost_usd_total"}


def zeros(agents: Iterable[str]) -> dict[Series, float]:
    """Prometheus sees no increase in a series that first appears as 1."""
    series: list[Series] = [("waybill_duplicates_dropped_total",), ("waybill_dead_lettered_total",)]
    series += [("waybill_runs_total", state) for state in RUN_OUTCOMES.values()]
    for agent in agents:
        names = ("waybill_stale_writes_fenced_total", "waybill_lease_expiries_total", *_USAGE.values())
        series += [(name, agent) for name in names]
        series += [("waybill_transitions_total", agent, state) for state in (State.DONE, State.FAILED)]
    return dict.fromkeys(series, 0)


def count(figures: Figures, notes: Notes, agents: Container[str | None], now: float) -> None:
    numbers, times = figures.numbers, figures.times

    def label(agent: str | None) -> str:
        """A plan may compute an agent's name, so only the team's are believed."""
        return agent if agent and agent in agents else ""

    moves = Counter([(agent, receipt.state) for receipt, agent in notes.receipts if receipt.state and receipt.step_id])
    for (agent, state), number in moves.items():
        numbers["waybill_transitions_total", label(agent), state] += number
    for receipt, agent in notes.receipts:
        # What the orchestrator charges is a guess, which a late report refunds. A counter cannot go down.
        if "usage" in receipt.facts and receipt.actor != ORCHESTRATOR:
            spender = label(receipt.actor.partition("@")[0])
            for unit, name in _USAGE.items():
                numbers[name, spender] += receipt.facts["usage"].get(unit, 0)
        elif receipt.kind == "lease_expired":
            numbers["waybill_lease_expiries_total", label(agent)] += 1
    for run, end in notes.ended_runs:
        if end in RUN_OUTCOMES:
            numbers["waybill_runs_total", RUN_OUTCOMES[end]] += 1
            times["waybill_run_seconds",].add(now - datetime.fromisoformat(run.created_at).timestamp())
    for ending in notes.endings:
        times["waybill_step_seconds", label(ending.sender)].add(now - ending.body.started_at)
    for agent, seconds in notes.waits:
        times["waybill_mailbox_wait_seconds", label(agent)].add(seconds)
    for report in notes.fenced:
        numbers["waybill_stale_writes_fenced_total", label(report.sender)] += 1
    numbers["waybill_duplicates_dropped_total",] += notes.repeats
    numbers["waybill_dead_lettered_total",] += notes.dead_letters
