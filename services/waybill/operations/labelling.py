"""Takes a job's items through its stages, with any client. All that a restart needs is in the ledger."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from pydantic_core import to_json

from waybill.batches.answers import choose, question_key, wording_of
from waybill.batches.cutting import Item, cut, shrunk
from waybill.batches.job import Stage
from waybill.batches.loading import Job
from waybill.batches.summary import JobState
from waybill.batches.verdicts import is_confident
from waybill.batches.worksheet import Worksheet
from waybill.contracts.errors import Conflict
from waybill.contracts.limits import JOB_RUN_BATCHES, JOB_RUN_ITEMS, JOB_TRIAL_BATCHES
from waybill.contracts.plan import Budget
from waybill.contracts.receipt import RunState
from waybill.contracts.values import digest
from waybill.core.budgets import limits_of
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.jobs import AnswersRequest, GatherRequest, JobRun, StartRequest, Ticket
from waybill.operations.patience import patiently
from waybill.operations.requests import Nothing, RunRequest, SubmitRequest
from waybill.operations.table import In, Operation, Out

_HALTS: dict[RunState, JobState] = {
    RunState.BLOCKED: "BLOCKED",
    RunState.FAILED: "FAILED",
    RunState.CANCELLED: "CANCELLED",
}


class Labelling:
    def __init__(
        self,
        client: Client,
        job: Job,
        sheet: Worksheet,
        follow: Callable[[str], Awaitable[object]],
        tell: Callable[[str], object],
    ) -> None:
        """`follow` returns when that run has ended or waits for a person."""
        self._client, self._job, self._sheet, self._follow, self._tell = client, job, sheet, follow, tell
        self._wording = wording_of(job.taxonomy)
        self._revisions: dict[str, str] = {}
        self._work = ""
        self._terms = digest([[stage.plan(job.name, job.budget), stage.batch] for stage in job.stages])
        self.id = ""
        self.runs: list[JobRun] = []
        self.asked = Counter[str]()
        self.halt: JobState | None = None  # once set, stored answers are still read, but nothing more is asked

    async def label(self, given_id: str | None, *, is_sample: bool) -> None:
        job = self._job
        await self._read_team()
        questions = [self._question(stage) for stage in job.stages]
        chosen = self._sheet.chosen if is_sample else None
        self._terms = digest([self._terms, chosen, [stage.min_confidence for stage in job.stages[:-1]]])
        self._work = digest([self._sheet.content, questions, job.taxonomy.version, self._wording])
        self.id = (given_id or f"{job.name}-{self._work[:8]}") + "-sample" * is_sample
        await self._gather(questions)
        await self._finish_open_run()
        for number, stage in enumerate(job.stages):
            await self._take_answers(number, 0, self._sheet.texts)
            most_items = stage.batch.most_items
            for asks_left in range(stage.max_asks - 1, -1, -1):
                largest = await self._ask(number, most_items)
                most_items = shrunk(largest, asks_left or 1)

    async def _finish_open_run(self) -> None:
        if any(run.ticket.work != self._work for run in self.runs):
            raise Conflict(
                f"job {self.id!r} exists with other texts, or another prompt, model, agent or taxonomy. "
                "Give a new --id, or none; stored answers are used either way"
            )
        for run in [run for run in self.runs if run.state in (RunState.RUNNING, RunState.BLOCKED)]:
            if run.ticket.terms == self._terms:
                await self._see_through(run.id)
            else:
                self._tell(f"the job's settings have changed, so run {run.id} is cancelled; its answers are kept")
                await self._call(table.CANCEL, RunRequest(run_id=run.id))
                await self._client.wait(run.id)
                await self._gather()

    async def _ask(self, number: int, most_items: int) -> int:
        """Each item that waits at the stage is asked once. Returns the size of the largest batch."""
        stage, sheet, largest, most_batches = self._job.stages[number], self._sheet, 1, JOB_TRIAL_BATCHES
        # Those never asked go first, so that hopeless ones at the top of a file cannot end every ask.
        turn = sheet.first_unasked(number) - 1
        for after, end in ((turn, sheet.texts), (0, turn)):
            while not self.halt:
                batches = cut(sheet.waiting_items(number, after, end), stage.batch, most_items)
                sizes, files, last = await self._upload(stage, batches, most_batches)
                if last is None or not await self._run(stage, files, sum(sizes)):
                    break
                upto, largest, most_batches = sheet.number_of(last), max(largest, *sizes), JOB_RUN_BATCHES
                if not await self._take_answers(number, after, upto) and len(sizes) >= JOB_TRIAL_BATCHES:
                    return largest  # nothing came of a whole run, so more like it would be wasted
                after = upto
        return largest

    async def _upload(
        self, stage: Stage, batches: Iterator[list[Item]], most: int
    ) -> tuple[list[int], list[dict[str, Any]], Item | None]:
        """As many as one run takes: their sizes, their references, and the last item."""
        briefing, sizes, files, last = self._job.briefing(stage), list[int](), [], None
        with NamedTemporaryFile(prefix="waybill-batch-") as scratch:
            path = Path(scratch.name)
            for batch in batches:
                content = to_json(briefing | {"items": batch})
                path.write_bytes(content)
                sha256, last = hashlib.sha256(content).hexdigest(), batch[-1]
                await patiently(partial(self._client.upload, path, sha256), tell=self._client.on_outage)
                files.append({"sha256": sha256, "size": len(content)})
                sizes.append(len(batch))
                if len(sizes) == most or sum(sizes) >= JOB_RUN_ITEMS:
                    break
        return sizes, files, last

    async def _run(self, stage: Stage, files: list[dict[str, Any]], items: int) -> bool:
        left = self._budget_left()
        if spent := [unit for unit, amount in left.items() if amount <= 0]:
            self._tell(f"the {spent[0]} budget of job {self.id} is exhausted")
            self.halt = "BLOCKED"
            return False
        await self._read_team()
        agent, plan = stage.agent or "", stage.plan(self._job.name, Budget.model_validate(left) if left else None)
        ticket = Ticket(work=self._work, terms=self._terms, agent=agent, revision=self._revisions[agent], budget=left)
        run_id = f"{self.id}.{max((_number(run) for run in self.runs), default=0) + 1}"
        run = SubmitRequest(id=run_id, plan=plan, inputs={"batches": files, "ticket": ticket.model_dump()})
        await self._call(table.JOB_START, StartRequest(job=self.id, question=self._question(stage), run=run))
        self.asked[stage.id] += items
        await self._see_through(run_id)
        return True

    async def _see_through(self, run_id: str) -> None:
        await self._follow(run_id)
        await self._gather()
        self.halt = _HALTS.get(next(run.state for run in self.runs if run.id == run_id))

    def _budget_left(self) -> dict[str, float]:
        left = limits_of(self._job.budget)
        for unit in left.keys() - {"concurrency"}:
            amount = left[unit] + sum(run.raised.get(unit, 0) - run.usage.get(unit, 0) for run in self.runs)
            left[unit] = round(amount, 9) if unit in ("cost_usd", "timeout") else int(amount)
        return left

    async def _take_answers(self, number: int, after: int, upto: int) -> int:
        """From the ledger to the worksheet. Returns how many items now have a valid answer."""
        stage, is_last, answered = self._job.stages[number], number + 1 == len(self._job.stages), 0
        for keys in self._sheet.waiting_keys(number, after, upto):
            found = await self._call(table.JOB_ANSWERS, AnswersRequest(question=self._question(stage), items=keys))
            for key, stored in found.answers.items():
                if answer := choose(stored, self._job.taxonomy, self._wording):
                    self._sheet.note(number, key, answer, passes_on=not (is_last or is_confident(answer, stage)))
                    answered += not answer.problem
            await asyncio.sleep(0)  # on SQLite a read never yields
        return answered

    async def _gather(self, questions: list[str] | None = None) -> None:
        found = await self._call(table.JOB_GATHER, GatherRequest(job=self.id, questions=questions or []))
        self.runs = sorted(found.runs, key=_number)

    async def _read_team(self) -> None:
        self._revisions |= (await self._call(table.TEAM_SHOW, Nothing())).revisions

    def _question(self, stage: Stage) -> str:
        return question_key(self._job.briefing(stage), stage.agent or "", self._revisions[stage.agent or ""])

    async def _call(self, operation: Operation[In, Out], request: In) -> Out:
        return await patiently(partial(self._client.call, operation, request), tell=self._client.on_outage)


def _number(run: JobRun) -> int:
    return int(run.id.rpartition(".")[2])
