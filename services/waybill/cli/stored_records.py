"""`output --records` and `output --record NAME`."""

import sys
import tempfile
from pathlib import Path
from shutil import copyfileobj

from waybill.cli.fetching import replacing
from waybill.cli.text import columns, counted, show, show_json, tell
from waybill.contracts.errors import NotFound, Refused
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.connecting import connect
from waybill.operations.requests import OutputRequest
from waybill.operations.stored_records import StoredRecord
from waybill.settings import load_settings


async def records(run_id: str, step_id: str | None, name: str | None, to: str | None, as_json: bool) -> None:
    async with connect(load_settings()) as client:
        found = await client.call(table.RECORDS, OutputRequest(run_id=run_id, step_id=step_id))
        if to is None and name is not None:
            await _print(client, _named(found.records, step_id, name))
        elif to is not None:
            if name is None:
                targets = {Path(to, it.step_id, it.name): it for it in found.records}
            else:
                is_folder = to.endswith("/") or Path(to).is_dir()
                targets = {Path(to, name) if is_folder else Path(to): _named(found.records, step_id, name)}
            for path, record in targets.items():
                with replacing(path) as file:
                    await client.download(record.sha256, file)
            if as_json:
                show_json({"written": list(targets)})
            else:
                tell(f"wrote {counted(len(targets), 'record')} to {to}")
        elif as_json:
            show_json(found)
        else:
            rows = [(it.step_id, it.agent, it.name, f"{it.size:,}", it.sha256[:12]) for it in found.records]
            show(columns([("STEP", "AGENT", "RECORD", "BYTES", "SHA-256"), *rows]) if rows else "no records")


def _named(found: list[StoredRecord], step_id: str | None, name: str) -> StoredRecord:
    """The step's own, else that of its latest check."""
    named = [it for it in found if it.name == name]
    if not named:
        names = ", ".join(sorted({it.name for it in found}))
        raise NotFound(f"there is no record {name!r}; " + (f"there are: {names}" if names else "none was kept"))
    own = [it for it in named if it.step_id == step_id]
    if not own and len({it.checks or it.step_id for it in named}) > 1:
        steps = ", ".join(list(dict.fromkeys(it.checks or it.step_id for it in named))[:10])
        raise Refused(f"several steps have a record {name!r}; choose one with --step: {steps}")
    return (own or [it for it in named if it.checks is None] or named)[-1]


async def _print(client: Client, record: StoredRecord) -> None:
    with tempfile.TemporaryFile() as file:
        await client.download(record.sha256, file)
        file.seek(0)
        if sys.stdout.isatty():
            show(file.read().decode(errors="replace").replace("\r\n", "\n").removesuffix("\n"))
        else:
            copyfileobj(file, sys.stdout.buffer)
