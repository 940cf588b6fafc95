"""`python -m tests.formats` stores this version's ledgers, with runs in mid-flight, and its envelopes.

Run it once for each release. What an earlier release stored is never edited.
"""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.cli.support import eventually
from tests.formats.site import HERE, done_so_far, make_project, served
from tests.servers import Postgres, RabbitMQ, Redis

SITE = Path("/tmp/waybill-formats")  # the ledger names it
LONG = "3650d"


def step(id, input, **options):
    return {"id": id, "agent": "work", "input": input, "wait_timeout": LONG, **options}


EDIT = {"agent": "coder", "repo": "app", "writes": ["new.txt"], "accept": [{"agent": "tests"}]}
PLANS = {
    "ended": [step("each", "{{ item }}", for_each=["é", 2.5], accept=[{"expect": "{{ output == input }}"}])],
    "working": [step("first", "first"), step("held", "hold")],
    "asking": [
        step("write", "write"),
        {"id": "ok", "agent": "user", "wait_timeout": LONG},
        step("read", "read", files=["{{ steps.write.files }}"]),
    ],
    "failed": [step("each", "{{ item }}", for_each=["a", "fail", "c"])],
    "delegating": [step("parent", "delegate")],
    "merging": [step("edit", "new", **EDIT), {"id": "merge", "agent": "merge", "from": "edit", "wait_timeout": LONG}],
}


def fill(target, servers):
    shutil.rmtree(SITE, ignore_errors=True)
    SITE.mkdir()
    project = make_project(SITE)
    with served(project, servers) as waybill:
        for run_id, steps in PLANS.items():
            waybill.submit({"steps": steps, "budget": {"cost_usd": 10}}, id=run_id)
        waybill.wait_many([run_id for run_id in PLANS if run_id != "working"])
        eventually(lambda: "holding" in done_so_far(project))
        project.run("schedule", "add", "leap", project.plan(step("a", 1)), "--cron", "0 0 29 2 *")
        project.run("schedule", "pause", "leap")
        project.run("token", "create", "reader", "--role", "read")
    shutil.copytree(project.home / "artifacts", target / "artifacts", ignore=shutil.ignore_patterns(".*"))
    return project


def main():
    release = HERE / "releases" / version("waybill-agents")
    release.mkdir(parents=True)
    shutil.copytree(HERE.parents[1] / "contracts/examples", release / "envelopes", ignore=lambda *_: ["README.md"])

    project = fill(release / "sqlite", {})
    with closing(sqlite3.connect(project.home / "ledger.db")) as ledger:
        (release / "sqlite/ledger.sql").write_text("\n".join(ledger.iterdump()) + "\n")

    with Postgres() as postgres, RabbitMQ() as rabbitmq, Redis() as redis:
        urls = {"DATABASE": postgres.new_database(), "BROKER": rabbitmq.new_vhost(), "REDIS": redis.new_database()}
        fill(release / "postgres", {f"WAYBILL_{name}_URL": url for name, url in urls.items()})
        dump = subprocess.check_output(["pg_dump", "--inserts", "--no-owner", urls["DATABASE"]], text=True)
    statements = [line for line in dump.splitlines(keepends=True) if line.strip() and not line.startswith(("\\", "--"))]
    (release / "postgres/ledger.sql").write_text("".join(statements))
    shutil.rmtree(SITE)


if __name__ == "__main__":
    main()
