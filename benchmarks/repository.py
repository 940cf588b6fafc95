"""A generated git repository, with some history."""

import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.servers import clean_environment

COMMITS = 200
FILES_PER_FOLDER = 25


def git(folder: Path, *arguments: str, given: bytes = b"") -> str:
    command = ["git", "-C", folder, *arguments]
    return subprocess.run(
        command, input=given, env=clean_environment(), capture_output=True, check=True
    ).stdout.decode()


def generate(folder: Path, files: int) -> None:
    folder.mkdir()
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main")
    git(folder, "fast-import", "--quiet", given="".join(_history(files)).encode())


def _history(files: int) -> Iterator[str]:
    chance = random.Random(0)
    for commit in range(COMMITS):
        yield f"commit refs/heads/main\ncommitter Bench <bench@waybill.invalid> {10**9 + commit} +0000\ndata 0\n"
        for number in chance.sample(range(files), 5) if commit else range(files):
            text = "".join(f"value_{line} = {chance.getrandbits(64)}\n" for line in range(chance.randint(10, 110)))
            folder = number // FILES_PER_FOLDER
            yield f"M 644 inline src/p{folder // 30}/m{folder}/f{number}.py\ndata {len(text)}\n{text}\n"
