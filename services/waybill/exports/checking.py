"""Checking an export, with nothing but its folder."""

import codecs
import hashlib
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from pydantic import Field, ValidationError

from waybill.contracts.calls import Message
from waybill.contracts.errors import Refused
from waybill.contracts.receipt import RunState
from waybill.core.replay import BrokenChain
from waybill.exports.derived import Contents, contents
from waybill.exports.history import History
from waybill.exports.layout import GIT_FILES, MANIFEST, RECEIPTS, Manifest

MIN_HEAD_DIGITS = 32  # a shorter one could be matched by trying


class Checked(Message):
    """Its first fields are those of a replay in the ledger."""

    id: str | None = None
    receipts: int | None = Field(default=None, description="Null if the chain is broken")
    equal: bool
    differences: list[str]
    state: RunState | None = None
    head: str | None = None


def is_export(folder: Path) -> bool:
    return (folder / RECEIPTS).exists() or ((folder / MANIFEST).exists() and (folder / "plans").is_dir())


def check_export(folder: str | PathLike[str], head: str | None = None) -> Checked:
    """Without a `head` from elsewhere, it shows only that the folder agrees with itself."""
    folder = Path(folder)
    if head is not None and not re.fullmatch(f"[0-9a-f]{{{MIN_HEAD_DIGITS},64}}", head := head.strip().lower()):
        raise Refused(f"a head is 64 hexadecimal digits, or at least the first {MIN_HEAD_DIGITS}")
    if not is_export(folder):
        raise Refused(f"{folder} is not an export: it has no {RECEIPTS}")
    try:
        manifest = Manifest.model_validate_json(_text(folder / MANIFEST))
    except (FileNotFoundError, ValidationError):
        return Checked(equal=False, differences=[f"{MANIFEST} is missing, damaged, or from a newer release"])
    try:
        history = _history(folder, manifest)
        made = contents(history, set(manifest.absent))
    except (BrokenChain, Refused) as error:
        return Checked(id=manifest.run_id, equal=False, differences=[str(error)])
    except (AssertionError, AttributeError, LookupError, TypeError, ValueError) as error:  # rewritten, hashes and all
        return Checked(id=manifest.run_id, equal=False, differences=[f"the receipts do not add up: {error!r}"])
    found = list(_differences(folder, made))
    run = history.run
    if head and not run.hash.startswith(head):
        found.insert(0, f"the head is {run.hash}, not {head}: these are not the receipts that were pinned")
    return Checked(id=run.id, receipts=run.seq, equal=not found, differences=found, state=run.state, head=run.hash)


def _history(folder: Path, manifest: Manifest) -> History:
    history = History(manifest.run_id)
    if not (folder / RECEIPTS).is_file():
        raise BrokenChain(f"{RECEIPTS} is missing")
    with (folder / RECEIPTS).open("rb") as file:
        for line in filter(bytes.strip, file):
            history.add(line.removeprefix(codecs.BOM_UTF8))
    if history.count < manifest.receipts:
        raise BrokenChain(f"receipts {history.count + 1} to {manifest.receipts}, the last ones, are missing")
    if history.run.hash != manifest.head:
        raise BrokenChain(f"the receipts end in {history.run.hash}, which is not the head in {MANIFEST}")
    return history


def _differences(folder: Path, made: Contents) -> Iterator[str]:
    paths = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir()}
    present = {name.as_posix(): path for name, path in paths.items() if ".waybill" not in name.parts}
    for name in (*made.texts, *made.artifacts):
        path = present.pop(name, None)
        if path is None or path.is_symlink() or not path.is_file():
            yield f"{name} is missing"
        elif name in made.texts and _text(path) != made.texts[name]:
            yield f"{name} is not what the receipts say"
        elif name in made.artifacts and (fault := _fault_in(path, made.artifacts[name])):
            yield f"{name} {fault}"
    yield from (f"evidence {sha256} was already missing when the run was exported" for sha256 in made.lost)
    for name in sorted(present.keys() - {RECEIPTS, *GIT_FILES}):
        if Path(name).name != ".DS_Store":
            yield f"{name!a} is no part of the export, so nothing vouches for it"


def _text(path: Path) -> bytes:
    """As it was before git or an editor saw to its line endings."""
    return path.read_bytes().removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def _fault_in(path: Path, sha256: str) -> str | None:
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() == sha256:
            return None
    plain = path.read_bytes().replace(b"\r\n", b"\n")
    if sha256 in (hashlib.sha256(each).hexdigest() for each in (plain, plain.replace(b"\n", b"\r\n"))):
        return "has had its line endings converted; commit it with the export's .gitattributes"
    return "was altered: its content has another hash"
