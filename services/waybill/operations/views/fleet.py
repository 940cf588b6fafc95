"""Who does what, and who holds what, at this moment."""

from collections import Counter

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.core.budgets import UNITS
from waybill.core.holds import GATE
from waybill.core.state import SCOPE, WANTED
from waybill.core.write_scopes import WriteScope
from waybill.operations.backend import Backend
from waybill.operations.requests import Nothing

MAX_NAMED = 20


class Work(Message):
    task_id: str
    agent: str
    progress: str | None


class WorkerActivity(Message):
    id: str
    agents: list[str]
    attempts: int
    work: list[Work] = Field(description="The first few")


class HoldActivity(Message):
    kind: str = Field(description="`paths` or `branch` of a repository, `key`, `agent`, or a budget's unit")
    what: str
    repo: str | None
    holders: list[str] = Field(description="The first few task ids")
    held: int
    waiting: int


class FleetView(Message):
    workers: list[WorkerActivity]
    holds: list[HoldActivity]


async def fleet(backend: Backend, request: Nothing) -> FleetView:
    """The live workers with their attempts, and each hold with the steps that have it and that wait for it.

    A budget is listed only while a step waits for it.
    """
    holders, waiting = (await backend.ledger.holders.current()).holders, Counter[str]()
    for line, agent, count, _ in await backend.ledger.browsing.lines():
        if line != agent:
            waiting[line.split(":", 2)[2] if line.startswith(GATE) else line] += count
    holds = [
        _hold(name, holders.get(name, []), waiting[name])
        for name in sorted({*holders, *waiting})
        if not name.startswith((GATE, WANTED)) and (waiting[name] or name.partition(":")[0] not in UNITS)
    ]
    workers = []
    for beat in sorted(backend.workers(), key=lambda beat: beat.worker):
        held = list(beat.attempts.values())
        work = [Work(task_id=each.task_id, agent=each.agent, progress=each.progress) for each in held[:MAX_NAMED]]
        workers.append(WorkerActivity(id=beat.worker, agents=sorted(beat.agents), attempts=len(held), work=work))
    return FleetView(workers=workers, holds=holds)


def _hold(name: str, tasks: list[str], waiting: int) -> HoldActivity:
    (kind, _, what), repo = name.partition(":"), None
    if name.startswith(SCOPE):
        _, repo, _, kind, what = WriteScope.of_hold(name)
    return HoldActivity(
        kind=kind,
        what=what.removesuffix("/") if kind in UNITS else what,
        repo=repo,
        holders=tasks[:MAX_NAMED],
        held=len(tasks),
        waiting=waiting,
    )
