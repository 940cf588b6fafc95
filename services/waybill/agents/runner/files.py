"""Files into a step's folder, and out of its out/."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from waybill.agents.runner.hiding import without_credentials
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_ARTIFACT_BYTES, MAX_FILES_PER_STEP, MAX_LOG_BYTES
from waybill.core.encoding import clean

if TYPE_CHECKING:
    from waybill.artifacts.base import Artifacts
    from waybill.contracts.values import Files

_MAX_NAME_CHARS = 1024


def place_files(files: Files, folder: Path, store: Artifacts) -> None:
    for name, reference in files.items():
        try:
            store.copy_to(reference["sha256"], folder / name)
        except (OSError, StepError) as error:
            raise StepError(f"the file {name!r} cannot be placed in the step's folder: {error}") from None


def collect_files(out: Path, store: Artifacts) -> Files:
    if out.resolve() != out:
        raise StepError("out/ was replaced by a symbolic link; copy the files into it")
    paths: dict[str, Path] = {}
    for path in _regular_files(out) if out.exists() else ():
        name = str(path.relative_to(out))
        if len(paths) == MAX_FILES_PER_STEP:
            raise StepError(f"out/ holds more than {MAX_FILES_PER_STEP} files; pack them into an archive")
        if len(name) > _MAX_NAME_CHARS or clean(name) != name:
            raise StepError(f"the name {name!r} in out/ is not UTF-8 of at most {_MAX_NAME_CHARS} characters")
        if (size := path.stat().st_size) > MAX_ARTIFACT_BYTES:
            raise StepError(f"the file {name!r} in out/ has {size} bytes; the limit is {MAX_ARTIFACT_BYTES}")
        paths[name] = path
    files: Files = {}
    for name, path in sorted(paths.items()):
        with open(path, "rb", opener=lambda target, flags: os.open(target, flags | os.O_NOFOLLOW)) as file:
            files[name] = store.put(file)
    return files


def hide_credentials_in(out: Path) -> None:
    """In its text files. Any other would be damaged."""
    for path in out.rglob("*") if out.resolve() == out else ():
        if path.is_file() and path.resolve() == path and path.stat().st_size <= MAX_LOG_BYTES:
            content = path.read_bytes()
            if b"\0" not in content and (clean_content := without_credentials(content)) != content:
                path.unlink()  # it may be a hard link to a file of the user's
                path.write_bytes(clean_content)


def _regular_files(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _regular_files(Path(entry))
            elif entry.is_file(follow_symlinks=False):
                yield Path(entry)
            else:
                print(f"waybill: {entry.name!r} in out/ is not a regular file, and is left out", file=sys.stderr)
