"""Reading parts of a run of any size. Steps are chosen and counted by their columns, and few bodies are read."""

from collections.abc import Callable, Iterable
from typing import Literal

from waybill.contracts.receipt import State
from waybill.core.state import Step, task_id
from waybill.ledger import Ledger, rows
from waybill.ledger.history import Snapshot, read_run
from waybill.ledger.receipts import read_receipts

Having = Literal["evidence", "usage"]

_RANGE = "project = $1 AND task_id >= $2 AND task_id < $3"
# An id is its holder's, and then `[3]` for an item, `.name` for a member or `:1` for a helper.
_REST = "substr(task_id, length($2) + 1)"
_NOT_NESTED = " AND ".join(f"{_REST} NOT LIKE '%{mark}%'" for mark in "[.:")
_HAVING: dict[Having, str] = {"evidence": """body LIKE '%"evidence":[{%'""", "usage": """body LIKE '%"usage":{%'"""}


def _starting(prefix: str) -> tuple[str, str]:
    return prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1)


class Browsing:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.database
        self._project = ledger.project

    async def steps(self, run_id: str, step_ids: Iterable[str], related: Callable[[Step], Iterable[str]]) -> Snapshot:
        """Those that exist, and all that they are `related` to, at one moment."""
        query = "SELECT body FROM steps WHERE project = $1 AND task_id = ANY($2)"
        steps: list[Step] = []
        asked, wanted = set[str](), set(step_ids)
        async with self._database.reading() as session:
            run = await read_run(session, self._project, run_id)
            while wanted:
                asked |= wanted
                found = await session.fetch(query, self._project, [task_id(run_id, each) for each in wanted])
                new = [rows.read_step(body) for (body,) in found]
                steps += new
                wanted = {other for step in new for other in related(step)} - asked
        return Snapshot(run, sorted(steps, key=lambda step: step.position))

    async def states(self, run_id: str, step_ids: Iterable[str]) -> dict[str, State]:
        query = "SELECT task_id, state FROM steps WHERE project = $1 AND task_id = ANY($2)"
        async with self._database.reading() as session:
            found = await session.fetch(query, self._project, [task_id(run_id, each) for each in step_ids])
        return {task.partition("/")[2]: State(state) for task, state in found}

    async def tally(self, run_id: str, prefix: str) -> dict[State, int]:
        """Counts the steps whose ids have one more part after the prefix, such as `files[`."""
        query = f"SELECT state, count(*) FROM steps WHERE {_RANGE} AND {_NOT_NESTED} GROUP BY state"
        async with self._database.reading() as session:
            found = await session.fetch(query, self._project, *_starting(task_id(run_id, prefix)))
        return {State(state): count for state, count in found}

    async def page(
        self, run_id: str, prefix: str | None, state: State | None, having: Having | None, offset: int, limit: int
    ) -> list[str]:
        """The ids of the steps that `tally` counts; with no prefix, of all steps."""
        conditions = [_RANGE, "task_id <> $2", "($4 = '' OR state = $4)"]
        conditions += [_NOT_NESTED] * (prefix is not None) + ([_HAVING[having]] if having else [])
        order = "length(task_id), task_id"  # which puts item 9 before item 10
        query = f"SELECT task_id FROM steps WHERE {' AND '.join(conditions)} ORDER BY {order} LIMIT $5 OFFSET $6"
        bounds = _starting(task_id(run_id, prefix or ""))
        async with self._database.reading() as session:
            found = await session.fetch(query, self._project, *bounds, str(state or ""), limit, offset)
        return [task.partition("/")[2] for (task,) in found]

    async def timed(self, state: State, run_id: str | None, limit: int) -> list[str]:
        """Task ids, the soonest timer first. BLOCKED ones wait for a person, and PENDING ones for their next try."""
        query = (
            "SELECT task_id FROM steps WHERE project = $1 AND wake_at IS NOT NULL AND state = $2"
            " AND ($3 = '' OR run_id = $3) ORDER BY wake_at LIMIT $4"
        )
        async with self._database.reading() as session:
            return [task for (task,) in await session.fetch(query, self._project, str(state), run_id or "", limit)]

    async def lines(self) -> list[tuple[str, str, int, str]]:
        """What steps wait in before they have an owner: the line, their agent, how many, and one's task id."""
        query = (
            "SELECT line, agent, count(*), min(task_id) FROM steps"
            " WHERE project = $1 AND lane IS NOT NULL AND lane <> 'owned' GROUP BY line, agent"
        )
        async with self._database.reading() as session:
            return [(row[0], row[1], row[2], row[3]) for row in await session.fetch(query, self._project)]

    async def receipts(self, run_id: str, after: int, limit: int, containing: str = "") -> list[tuple[bytes, str]]:
        """Bodies and hashes, in order."""
        async with self._database.reading() as session:
            found = await read_receipts(session, self._project, run_id, after, limit, containing)
        return [(receipt.body, receipt.hash) for receipt in found]
