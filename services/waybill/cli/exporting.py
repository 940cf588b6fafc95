"""`export`, and `replay` of a folder."""

from pathlib import Path
from shlex import quote

from waybill.cli.execution import FAILED
from waybill.cli.text import counted, show, show_json, tell
from waybill.contracts.errors import Refused
from waybill.exports import writing
from waybill.exports.checking import check_export, is_export
from waybill.operations.connecting import connect
from waybill.settings import load_settings

MAX_LINES = 20


async def export(run_id: str, folder: Path | None, as_json: bool) -> int:
    async with connect(load_settings()) as client:
        made = await writing.export(client, run_id, folder)
    if as_json:
        show_json(made)
    else:
        held = f"{counted(made.receipts, 'receipt')} and {counted(made.evidence, 'file')} of evidence"
        show(f"run {run_id} ({made.state}) is in {made.folder}: {held}")
        show(f"to check it: waybill replay {quote(str(made.folder))} --head {made.head}")
        for case in made.cases[:MAX_LINES]:
            show(f"to run a failed step again: waybill run {quote(str(made.folder / case / 'plan.json'))}")
    for sha256 in made.lost[:MAX_LINES]:
        tell(f"error: evidence {sha256} is missing or damaged in the store, so the export fails its check")
    return FAILED if made.lost else 0


def names_a_folder(word: str) -> bool:
    """No run's id has a slash, or starts with a dot."""
    return "/" in word or word.startswith(".") or is_export(Path(word))


async def replay(folder: Path, head: str | None, rebuild: bool, as_json: bool) -> int:
    if rebuild:
        raise Refused(f"--rebuild takes a run of the ledger, and {folder} is read as an export's folder")
    found = check_export(folder, head)
    if as_json:
        show_json(found)
    elif found.equal:
        show(f"the export of run {found.id} ({found.state}) is whole: all agrees with its {found.receipts:,} receipts")
        pinned = "is the one that you gave" if head else "comes from the folder itself; --head checks it against yours"
        show(f"its head, {found.head}, {pinned}")
    else:
        show("\n".join(found.differences[:MAX_LINES]))
        show(f"the export in {folder} fails its check: {counted(len(found.differences), 'difference')}")
    return 0 if found.equal else FAILED
