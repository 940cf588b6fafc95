"""The project whose ledger is kept, served by real processes."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from waybill import Waybill

from tests.cli.support import TOKEN, Project
from tests.servers import clean_environment

HERE = Path(__file__).parent


def make_project(folder):
    """Its repository has the same commit wherever and whenever it is made."""
    project = Project(folder)
    shutil.copytree(HERE / "project", folder, dirs_exist_ok=True)
    parts = {"NAME": "user", "EMAIL": "user@example.com", "DATE": "2027-01-01T00:00:00Z"}
    people = {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in parts.items()}
    environment = clean_environment(GIT_CONFIG_GLOBAL="/dev/null", **people)
    for command in ("init -q -b main app", "-C app commit -q --allow-empty -m First"):
        subprocess.run(["git", *command.split()], cwd=folder, env=environment, check=True)
    return project


@contextmanager
def served(project, servers):
    """By `waybill up`, or by a fleet on these servers. On leaving, its processes are killed."""
    try:
        if servers:
            project.start("worker", **{name: url for name, url in servers.items() if "DATABASE" not in name})
        project.serve("orchestrator" if servers else "up", **servers)
        with Waybill(url=project.url, token=TOKEN) as waybill:
            yield waybill
    finally:
        project.close()


def done_so_far(project):
    file = project.folder / "did"
    return file.read_text().splitlines() if file.exists() else []
