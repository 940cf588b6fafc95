"""`batch`: all that can be refused is refused before any agent is asked."""

import asyncio
import os
import sqlite3
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import NamedTuple

from waybill.batches.loading import Job, load_job
from waybill.batches.reading import DataFile
from waybill.batches.summary import Summary, estimate, evaluate, summarise
from waybill.batches.verdicts import verdict_of
from waybill.batches.worksheet import Worksheet
from waybill.batches.writing import write_csv
from waybill.cli.batch_report import describe, trouble
from waybill.cli.execution import FAILED, WAITS_FOR_A_PERSON
from waybill.cli.fetching import replacing
from waybill.cli.following import FIRST_CONTACT_SECONDS, Follower
from waybill.cli.loading import find_team, fleet_team
from waybill.cli.text import show, show_json, tell
from waybill.contracts.errors import Refused
from waybill.files import PlanFile
from waybill.operations.client import Client
from waybill.operations.connecting import connect
from waybill.operations.embedded import embedded
from waybill.operations.labelling import Labelling
from waybill.operations.plans import agents_of
from waybill.operations.requests import NewRun
from waybill.settings import load_settings

ID_CHARS = 100  # leaves room for the rest of a run's id
_EXITS = {"COMPLETED": 0, "BLOCKED": WAITS_FOR_A_PERSON}


class Arguments(NamedTuple):
    job: Path
    data: Path
    column: str | None
    to: Path | None
    encoding: str
    sample: int | None
    labelled: str | None
    precision: float
    id: str | None
    team: Path | None
    as_json: bool
    quiet: bool


async def run_job(given: Arguments) -> int:
    job = load_job(given.job)
    _check_target(given)
    if given.id is not None and len(NewRun(id=given.id).id) > ID_CHARS:
        raise Refused(f"a job's --id has at most {ID_CHARS} characters")
    data = DataFile(given.data, given.column, given.encoding)
    try:
        with closing(Worksheet()) as sheet:
            sheet.fill(data, given.labelled, job.taxonomy)
            if data.header_line:
                tell(f"note: the header is on line {data.header_line}; what stands above it is left out")
            if given.sample:
                sheet.keep_sample(given.sample, only_labelled=bool(given.labelled))
            summary = await _label(job, sheet, given)
            if given.to:
                _write(given.to, job, data, sheet)
                summary.output = str(given.to)
    except sqlite3.OperationalError as error:
        raise Refused(f"the temporary copy of {given.data} failed: {error}; point TMPDIR at a larger disk") from None
    if given.as_json:
        show_json(summary)
    else:
        show(describe(summary, data.columns, given.precision))
    if summary.state != "COMPLETED":
        tell(trouble(summary, job))
    return _EXITS.get(summary.state, FAILED)


def _check_target(given: Arguments) -> None:
    to = given.to
    if to is None:
        if not (given.sample or given.labelled):
            raise Refused("name the CSV to write, with --to FILE")
        return
    if to.exists() and any(path.exists() and to.samefile(path) for path in (given.data, given.job)):
        raise Refused(f"--to {to} would replace a file that the job reads; choose another name")
    if to.suffix.lower() != ".csv" or (to.exists() and not to.is_file()):
        raise Refused(f"--to takes a file whose name ends in .csv, not {to}")
    folder = next(parent for parent in to.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise Refused(f"cannot write {to}: {folder} is not a folder that you may write in")


async def _label(job: Job, sheet: Worksheet, given: Arguments) -> Summary:
    async with _client(job, given.team) as client:
        work = Labelling(client, job, sheet, lambda run_id: Follower(run_id, False, given.quiet).follow(client), tell)
        try:
            await work.label(given.id, is_sample=bool(given.sample))
        except asyncio.CancelledError:
            tell("stopped; finished batches are kept, and the same command continues the job")
            raise
    summary, usage = summarise(work.id, job, sheet, work.halt), Counter[str]()
    for run in work.runs:
        usage.update(run.usage)
    summary.usage = {unit: round(amount, 6) for unit, amount in sorted(usage.items()) if unit != "timeout"}
    summary.runs, summary.asked = [run.id for run in work.runs], dict(work.asked)
    if given.sample:
        summary.sampled = sheet.chosen
        summary.estimate = estimate(sheet) if summary.state == "COMPLETED" else None  # or else it would be too low
    if given.labelled:
        summary.scores = evaluate(job, sheet, given.precision)
    return summary


@asynccontextmanager
async def _client(job: Job, team_path: Path | None) -> AsyncIterator[Client]:
    settings = load_settings()
    team_file = find_team(PlanFile(job.path, job.graphs()[0], job.team, None), team_path)
    if settings.api_url() is None:
        if team_file is None:
            raise Refused(f"there is no waybill.yaml here or beside {job.path}; give --team FILE, or add 'agents:'")
        needed = {agent for graph in job.graphs(team_file.team) for agent in agents_of(graph)}
        job.hash_sources(team_file.team, team_file.folder)
        async with embedded(settings, team_file, needed) as here:
            yield here
        return
    async with connect(settings) as client:
        client.on_outage = lambda error: tell(f"{error}; trying again")
        team = await fleet_team(client, FIRST_CONTACT_SECONDS)
        if not team.agents:
            raise Refused("the fleet has no team yet; run `waybill team apply`")
        job.graphs(team)
        job.hash_sources(team, team_file.folder if team_file else job.path.parent)
        yield client


def _write(path: Path, job: Job, data: DataFile, sheet: Worksheet) -> None:
    rows = ((outcome.cells, verdict_of(outcome, job.stages)) for outcome in sheet.outcomes())
    with replacing(path) as file:
        notes = write_csv(file, data.columns, rows, data.delimiter)
        file.flush()
        os.fsync(file.fileno())
    for note in notes:
        tell(f"note: {note}")
