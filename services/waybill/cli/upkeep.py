"""`dead`, `team` and `prune`."""

import shlex
from pathlib import Path
from typing import Any

from waybill.cli.execution import BAD_INPUT
from waybill.cli.text import columns, counted, one_line, show, show_json, tell
from waybill.files import load_team
from waybill.operations import table
from waybill.operations.connecting import connect
from waybill.operations.local import local
from waybill.operations.paging import PageRequest
from waybill.operations.requests import ApplyTeamRequest, LetterRequest, Nothing, PruneRequest
from waybill.operations.table import In, Operation, Out
from waybill.operations.team_file import DEFAULT_TEAM, TeamFile
from waybill.operations.waits import some_of
from waybill.settings import load_settings


async def call(operation: Operation[In, Out], request: In) -> Out:
    async with connect(load_settings()) as client:
        return await client.call(operation, request)


def _print(result: object, as_json: bool, *lines: str) -> None:
    if as_json:
        show_json(result)
    else:
        show("\n".join(filter(None, lines)))


async def prune(runs: bool, unmerged: bool, older_than: str | None, as_json: bool) -> None:
    request = PruneRequest.model_validate({"runs": runs, "unmerged": unmerged, "older_than": older_than})
    pruned = await call(table.PRUNE, request)
    counts = {"message": pruned.messages, "run": pruned.runs, "batch answer": pruned.answers, "plan": pruned.plans}
    rows = ", ".join(counted(count, word) for word, count in counts.items())
    removed = f"removed {rows} and {counted(pruned.artifacts, 'artifact')} ({pruned.bytes:,} bytes)"
    kept = f"kept {some_of(pruned.unmerged)} for commits that were never merged; --unmerged removes such runs too"
    _print(pruned, as_json, removed, kept * bool(pruned.unmerged))


async def list_letters(limit: int, as_json: bool) -> None:
    found = await call(table.DEAD_LIST, PageRequest(limit=limit))
    rows = [
        (it.id, it.died_at[:19] + "Z", it.owner and one_line(it.owner), one_line(it.reason)) for it in found.letters
    ]
    listing = columns([("LETTER", "DIED", "OWNER", "REASON"), *rows]) if rows else "no dead letters"
    more = found.total - len(rows)
    _print(found, as_json, listing, f"and {more:,} older; raise --limit" * (more > 0))


async def show_letter(letter_id: str, as_json: bool) -> None:
    letter = await call(table.DEAD_SHOW, LetterRequest(letter_id=letter_id))
    about = letter.model_dump(exclude={"message"}, exclude_none=True)
    rows = [(f"{name}:", one_line(str(value), 4_000)) for name, value in about.items()]
    _print(letter, as_json, columns(rows), letter.message or "")


async def retry_letter(letter_id: str, as_json: bool) -> None:
    letter = await call(table.DEAD_RETRY, LetterRequest(letter_id=letter_id))
    _print(letter, as_json, f"delivered {letter.id} again, to {letter.address}")


async def drop_letter(letter_id: str, as_json: bool) -> None:
    letter = await call(table.DEAD_DROP, LetterRequest(letter_id=letter_id))
    _print(letter, as_json, f"dropped {letter.id}")


async def apply_team(path: Path | None, rotate: list[str], as_json: bool) -> int:
    team = load_team(path or DEFAULT_TEAM).model_dump(mode="json", exclude_unset=True)
    applied = await call(table.TEAM_APPLY, ApplyTeamRequest(team=team, rotate=rotate))
    if applied.logins:
        logins = (
            "new broker logins, shown only now; give each to `waybill worker --agent NAME` as WAYBILL_BROKER_URL:\n"
        )
        logins += columns((f"  {agent}", url) for agent, url in applied.logins.items())
    elif applied.manages_logins:
        logins = "no logins were made" + ": each agent has one, and --rotate AGENT replaces it" * (not applied.problems)
    else:
        logins = (
            "no logins were made: the orchestrator has no WAYBILL_BROKER_MANAGEMENT_URL, so workers share its login"
        )
    _print(
        applied,
        as_json,
        f"team version {applied.version} is {'now' if applied.changed else 'unchanged, and'} in force",
        logins,
        *(f"removed the login of {agent}" for agent in applied.removed_logins),
    )
    for problem in applied.problems:
        tell(f"error: {problem}")
    return BAD_INPUT if applied.problems else 0


async def show_team(path: Path | None, as_json: bool) -> None:
    settings = load_settings()
    if path or settings.api_url() is None:
        path = path or DEFAULT_TEAM
        async with local(settings, TeamFile(load_team(path), path)) as client:
            team = await client.call(table.TEAM_SHOW, Nothing())
    else:
        team = await call(table.TEAM_SHOW, Nothing())
    rows = [
        (name, team.revisions[name], ", ".join(spec.get("capabilities", ())) or None, one_line(_runs(spec)))
        for name, spec in team.agents.items()
    ]
    heading = "" if team.version is None else f"team version {team.version}"
    agents = columns([("AGENT", "REVISION", "CAPABILITIES", "RUNS"), *rows]) if rows else "no agents"
    limits = [f"key {key}: {unit} {most}" for key, limit in team.limits.items() for unit, most in limit.items()]
    approve = f"needs approval: {', '.join(team.approve) or 'nothing'}"
    _print(team, as_json, heading, agents, *limits, approve, f"notifies: {team.notify}" if team.notify else "")


def _runs(spec: dict[str, Any]) -> str:
    return str(spec.get("python") or shlex.join(spec.get("command", ())))
