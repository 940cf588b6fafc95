"""Exporting, through a client, so from a fleet as from the home."""

import asyncio
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from pydantic import Field

from waybill.contracts.errors import NotFound, Refused
from waybill.core.replay import BrokenChain
from waybill.exports.derived import Contents, contents
from waybill.exports.history import History
from waybill.exports.layout import GIT_FILES, RECEIPTS, Manifest, evidence_path, line_of, slug
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.requests import ReceiptsRequest, StatusRequest


class Exported(Manifest):
    folder: Path
    evidence: int
    cases: list[str]
    lost: list[str] = Field(description="Evidence that the store no longer has, so that the folder fails its check")


async def export(client: Client, run_id: str, folder: Path | None = None) -> Exported:
    """The folder appears whole or not at all. Raises BrokenChain if the ledger's own receipts are damaged."""
    folder = folder or Path(f"run-{slug(run_id)}")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise Refused(f"{folder} exists; remove it, or export to another folder")
    stored = await client.call(table.STATUS, StatusRequest(run_id=run_id, steps=False))
    target = folder.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".waybill-export-") as scratch:
        draft = Path(scratch, "export")
        (draft / "evidence").mkdir(parents=True)
        history = await _copy_receipts(client, run_id, stored.seq, draft)
        absent = {sha256 for sha256 in history.artifacts if not await _copy_artifact(client, sha256, draft)}
        made = await asyncio.to_thread(_write_derived, history, absent, draft)
        draft.rename(target)
    evidence = len(history.artifacts) - len(absent)
    return Exported(**dict(made.manifest), folder=folder, evidence=evidence, cases=made.cases, lost=made.lost)


async def _copy_receipts(client: Client, run_id: str, least: int, draft: Path) -> History:
    history = History(run_id)
    with (draft / RECEIPTS).open("wb") as file:
        while page := (await client.call(table.RECEIPTS, ReceiptsRequest(run_id=run_id, after=history.count))).receipts:
            for line in map(line_of, page):
                history.add(line)
                file.write(line)
    if history.count < least:
        raise BrokenChain(f"receipts {history.count + 1} to {least} of run {run_id} are missing from the ledger")
    return history


async def _copy_artifact(client: Client, sha256: str, draft: Path) -> bool:
    path = draft / evidence_path(sha256)
    try:
        with path.open("wb") as file:
            await client.download(sha256, file)
    except NotFound:
        path.unlink()
        return False
    return True


def _write_derived(history: History, absent: Collection[str], draft: Path) -> Contents:
    made = contents(history, absent)
    for name, text in (made.texts | GIT_FILES).items():
        (draft / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).write_bytes(text)
    for name, sha256 in made.artifacts.items():
        if name != evidence_path(sha256):
            shutil.copyfile(draft / evidence_path(sha256), draft / name)
    return made
