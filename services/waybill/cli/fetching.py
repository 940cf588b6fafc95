"""`output`."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from waybill.cli.text import counted, show_json, show_value, tell, value_bytes
from waybill.contracts.errors import Refused
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.connecting import connect
from waybill.operations.requests import OutputRequest
from waybill.operations.results import Output
from waybill.settings import load_settings


async def output(run_id: str, step_id: str | None, to: str | None, as_json: bool) -> None:
    async with connect(load_settings()) as client:
        found = await client.call(table.OUTPUT, OutputRequest(run_id=run_id, step_id=step_id))
        await client.fetch_output(found)
        # By the name alone, so that a script gets the same layout whatever the run made.
        is_folder = to is not None and (to.endswith(os.sep) or Path(to).is_dir() or not Path(to).suffix)
        if to is not None:
            written = await _save_all(client, found, Path(to)) if is_folder else [_save_value(found, Path(to))]
            if as_json:
                show_json({"written": written})
            else:
                tell(f"wrote {written[0]}" + f" and {counted(len(written) - 1, 'file')}" * (len(written) > 1))
        elif as_json:
            show_json(found.output)
        else:
            show_value(found.output, end_line=False)
    if found.files and not is_folder:
        tell(f"note: it also made {counted(len(found.files), 'file')}; fetch them with --to FOLDER")


async def _save_all(client: Client, found: Output, folder: Path) -> list[Path]:
    name = "output.txt" if isinstance(found.output, str) else "output.json"
    while name in {file.partition("/")[0].lower() for file in found.files}:
        name = f"_{name}"
    written = [_save_value(found, folder / name)]
    for name, reference in found.files.items():
        with replacing(folder / name) as file:
            await client.download(reference["sha256"], file)
        written.append(folder / name)
    return written


def _save_value(found: Output, path: Path) -> Path:
    with replacing(path) as file:
        file.write(value_bytes(found.output))
    return path


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A download that fails leaves what was there."""
    draft = path.with_name(f".waybill-{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise Refused(f"cannot write {path}: {error.strerror}") from None
