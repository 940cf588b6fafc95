"""Runs and steps a part at a time. They are chosen and counted by their columns, and few bodies are read."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from waybill.contracts.receipt import State
from waybill.core.state import Run, Step, task_id
from waybill.ledger import rows
from waybill.ledger.database import Database
from waybill.ledger.history import Snapshot, read_run, read_steps
from waybill.ledger.receipts import read_receipts

Having = Literal["evidence", "usage"]

_RANGE = "project = $1 AND task_id >= $2 AND task_id < $3"
# An id is its holder's, and then `[3]` for an item, `.name` for a member or `:1` for a helper.
_REST = "substr(task_id, length($2) + 1)"
_NOT_NESTED = " AND ".join(f"{_REST} NOT LIKE '%{mark}%'" for mark in "[.:")
_HAVING: dict[Having, str] = {"evidence": """body LIKE '%"evidence":[{%'""", "usage": """body LIKE '%"usage":{%'"""}


def _starting(prefix: str) -> tuple[str, str]:
    return prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1)


class StepsRead(NamedTuple):
    run: Run
    page: list[Step]
    known: dict[str, Step]  # the page's, and those that they refer to


class Browsing:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def runs(self, created_at: str, run_id: str, limit: int, *, only_open: bool) -> list[Run]:
        """Newest first, after the given one."""
        query = (
            "SELECT body FROM runs WHERE project || '' = $1 AND created_at <= $2 AND (created_at < $2 OR id < $3) "
            f"{'AND ended_at IS NULL' * only_open} ORDER BY created_at DESC, id DESC LIMIT $4"
        )
        async with self._database.reading() as session:
            found = await session.fetch(query, self._project, created_at, run_id, limit)
        return [rows.read_run(body) for (body,) in found]

    async def steps_after(
        self,
        run_id: str,
        after: str,
        limit: int,
        *,
        prefix: str,
        states: Sequence[str],
        refers_to: Callable[[list[Step], Mapping[str, Step]], Iterable[str]],
    ) -> StepsRead:
        """In the order of their ids. `refers_to` is asked for further ids until it names none that is new."""
        query = (
            "SELECT body FROM steps WHERE project = $1 AND task_id >= $2 AND task_id < $3 AND state = ANY($4) "
            "ORDER BY task_id LIMIT $5"
        )
        first = task_id(run_id, max(f"{after}\x01", prefix))
        beyond = task_id(run_id, f"{prefix}\U0010ffff")
        async with self._database.reading() as session:
            run = await read_run(session, self._project, run_id)
            found = await session.fetch(query, self._project, first, beyond, list(states), limit)
            page = [rows.read_step(body) for (body,) in found]
            known = {step.id: step for step in page}
            asked = set(known)
            while wanted := set(refers_to(page, known)) - asked:
                asked |= wanted
                known |= await read_steps(session, self._project, run_id, wanted)
        return StepsRead(run, page, known)

    async def steps(self, run_id: str, step_ids: Iterable[str], related: Callable[[Step], Iterable[str]]) -> Snapshot:
        """Those that exist, and all that they are `related` to, at one moment."""
        steps: list[Step] = []
        asked, wanted = set[str](), set(step_ids)
        async with self._database.reading() as session:
            run = await read_run(session, self._project, run_id)
            while wanted:
                asked |= wanted
                new = (await read_steps(session, self._project, run_id, wanted)).values()
                steps += new
                wanted = {other for step in new for other in related(step)} - asked
        return Snapshot(run, sorted(steps, key=lambda step: step.position))

    async def states(self, run_id: str, step_ids: Iterable[str]) -> dict[str, State]:
        query = "SELECT task_id, state FROM steps WHERE project = $1 AND task_id = EACH($2)"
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
