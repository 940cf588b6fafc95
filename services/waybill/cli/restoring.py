"""`restore`."""

from contextlib import AsyncExitStack

from waybill.cli.text import counted, show, show_json
from waybill.contracts.errors import Refused
from waybill.ledger import list_projects
from waybill.ledger.database import Database
from waybill.operations import restoring
from waybill.operations.home import ledger_file
from waybill.operations.local import home_ledger
from waybill.settings import Settings, load_settings


async def restore(complete: bool, keep_tokens: bool, as_json: bool) -> None:
    settings = load_settings()
    async with AsyncExitStack() as stack:
        database = await _open(settings, stack)
        if not await list_projects(database):
            raise Refused("the ledger is empty; load the backup into it first")
        restored = await restoring.restore(database, complete=complete, keep_tokens=keep_tokens)
    if as_json:
        show_json(restored)
        return
    lines = [f"restored, with {counted(sum(map(len, restored.runs.values())), 'open run')}"]
    for project, runs in restored.runs.items():
        lines.append(f"  {project}: {', '.join(runs[:20])}{', …' * (len(runs) > 20)}")
    if not complete:
        lines += ["These runs will ask before any effect or step that is not safe to repeat."] * bool(restored.runs)
        lines.append("Runs submitted since the backup are gone.")
        lines += ["Tokens revoked since then work again."] * keep_tokens
    if restored.revoked_tokens:
        lines.append(f"These tokens are revoked; make new ones: {', '.join(restored.revoked_tokens)}")
    if settings.database_url:
        lines.append("Now start the orchestrator.")
    elif restored.runs:
        lines.append("`waybill resume RUN` continues a run.")
    show("\n".join(lines))


async def _open(settings: Settings, stack: AsyncExitStack) -> Database:
    if settings.database_url:
        from waybill.operations.fleet import bring_up_to_date, fleet_database

        database = fleet_database(settings)
        stack.push_async_callback(database.close)
        await bring_up_to_date(database, may_create=False)
        return database
    if names := " and ".join(settings.fleet_variables):
        raise Refused(
            f"`waybill restore` works on the database itself. Set WAYBILL_DATABASE_URL, or unset {names} to restore "
            f"the ledger in {settings.home}"
        )
    if not ledger_file(settings.home).exists():
        raise Refused(f"there is no {ledger_file(settings.home)}; put the backup there, or set WAYBILL_DATABASE_URL")
    return await stack.enter_async_context(home_ledger(settings.home, create=False))
