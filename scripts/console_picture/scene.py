"""A `waybill up` with a run that has verified work, a step still running, and a merge that waits for approval."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.cli.support import Project, eventually

RUN = "double-charges"


@contextmanager
def stage() -> Iterator[Project]:
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch))
        shutil.copytree(Path(__file__).parent / "team", scratch, dirs_exist_ok=True)
        author = ["-c", "user.name=Waybill", "-c", "user.email=waybill@example.invalid"]
        for command in (["init", "-qb", "main"], ["add", "."], [*author, "commit", "-qm", "Start"]):
            subprocess.run(["git", *command], cwd=project.folder / "shop", env=project.environment(), check=True)
        try:
            yield project
        finally:
            project.close()


def play(project: Project) -> None:
    project.run("submit", "plan.yaml", "--id", RUN)

    def is_ready() -> bool:
        steps = project.json("status", RUN)["steps"]
        return bool(steps["land"]["question"] and steps["replay"]["progress"] and steps["notice"]["final"])

    eventually(is_ready)
