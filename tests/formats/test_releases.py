"""What each release stored opens whole in this one, and its open runs finish."""

import asyncio
import shutil
import sqlite3
from contextlib import closing

import asyncpg
import pytest
from waybill import check_export
from waybill.contracts.heartbeat import Heartbeat
from waybill.contracts.wire import Opened, unpack

from tests.formats.site import HERE, done_so_far, make_project, served

RELEASES = pytest.mark.parametrize("release", sorted((HERE / "releases").iterdir()), ids=lambda path: path.name)


async def load_postgres(url, script):
    connection = await asyncpg.connect(url)
    await connection.execute(script)
    await connection.close()


@RELEASES
def test_its_envelopes_are_read(release):
    Heartbeat.model_validate_json((release / "envelopes/heartbeat.json").read_bytes())
    opened = [item for path in (release / "envelopes").glob("*.*.json") for item in unpack(path.read_bytes())]
    assert len(opened) >= 12 and all(isinstance(item, Opened) for item in opened)


@RELEASES
@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_its_ledger_opens_and_its_runs_finish(release, dialect, tmp_path, request):
    project, script, servers = make_project(tmp_path), (release / dialect / "ledger.sql").read_text(), {}
    shutil.copytree(release / dialect / "artifacts", project.home / "artifacts")
    if dialect == "sqlite":
        with closing(sqlite3.connect(project.home / "ledger.db")) as ledger:
            ledger.executescript(script)
    else:
        names = ("database_url", "broker_url", "redis_url")
        servers = {f"WAYBILL_{name.upper()}": request.getfixturevalue(name) for name in names}
        asyncio.run(load_postgres(servers["WAYBILL_DATABASE_URL"], script))
    project.run("restore", "--complete", **servers)
    (tmp_path / "later").touch()

    with served(project, servers | ({"WAYBILL_LEASE_SECONDS": 2} if servers else {})) as waybill:
        waybill.approve("asking", "ok")
        waybill.answer("failed", "each[1]", "retry")
        waybill.answer("delegating", "parent", "!")
        waybill.approve("merging", "merge")
        results = waybill.wait_many(["ended", "working", "asking", "failed", "delegating", "merging"])
        assert [result.output for result in results[:5]] == [
            ["é", 2.5],
            "saved by attempt 1",
            "kept as an artifact",
            ["a", "fail", "c"],
            "child!",
        ]
        assert results[5].branches[0].branch == "waybill/merging" and results[0].usage["cost_usd"] == 0.5
        for result in results:
            waybill.export(result.id, tmp_path / result.id)
            assert check_export(tmp_path / result.id).equal
        assert "leap" in project.run("schedule", "list").out and "reader" in project.run("token", "list").out
    expected = ["asking/read", "delegating/parent", "failed/each[1]", "holding", "working/held"]
    assert sorted(done_so_far(project)) == expected
