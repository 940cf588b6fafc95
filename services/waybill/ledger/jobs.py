"""The runs of batch jobs, and the answers gathered from them."""

from waybill.ledger.database import Database, Row, Table

_RUNS = Table(
    "job_runs",
    {"run_id": "text", "job": "text", "question": "text"},
    "ON CONFLICT (project, run_id) DO UPDATE SET question = excluded.question",
)
_ANSWERS = Table("job_answers", dict.fromkeys(("question", "item", "source", "body"), "text"), "ON CONFLICT DO NOTHING")


class Jobs:
    def __init__(self, database: Database, project: str) -> None:
        self._database = database
        self._project = project

    async def note_run(self, run_id: str, job: str, question: str) -> None:
        async with self._database.writing() as session:
            await session.write(self._project, {_RUNS: [(run_id, job, question)]})

    async def runs(self, job: str, questions: list[str]) -> list[tuple[str, str, str | None]]:
        """Id, job and summary: of the job's runs, and of any others that may hold new answers to these questions."""
        query = (
            "SELECT run_id, job, summary FROM job_runs "
            "WHERE project = $1 AND (job = $2 OR (summary IS NULL AND question = ANY($3)))"
        )
        async with self._database.reading() as session:
            return [(row[0], row[1], row[2]) for row in await session.fetch(query, self._project, job, questions)]

    async def close_run(self, run_id: str, summary: str) -> None:
        query = "UPDATE job_runs SET summary = $3 WHERE project = $1 AND run_id = $2"
        async with self._database.writing() as session:
            await session.fetch(query, self._project, run_id, summary)

    async def add_answers(self, rows: list[Row]) -> None:
        """Each is question, item, source and body. Adding one again changes nothing."""
        async with self._database.writing() as session:
            await session.write(self._project, {_ANSWERS: sorted(rows, key=tuple)})  # so writers lock in one order

    async def answers(self, question: str, items: list[str]) -> list[tuple[str, str]]:
        """Item and body."""
        query = "SELECT item, body FROM job_answers WHERE project = $1 AND question = $2 AND item = EACH($3)"
        async with self._database.reading() as session:
            return [(item, body) for item, body in await session.fetch(query, self._project, question, items)]
