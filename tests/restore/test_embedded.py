"""A SQLite ledger that is copied while a run is open."""

import asyncio
import json
import shutil
import sqlite3
import time
from contextlib import closing
from dataclasses import replace

import pytest
from waybill.core.schedules import Schedule
from waybill.ledger import Ledger, origin
from waybill.ledger.schedules import read_schedule, write_schedule
from waybill.ledger.tokens import find_tokens
from waybill.operations.local import home_ledger
from waybill.operations.restoring import NeedsRestore, check_continuity, continuous, restore

from tests.cli.support import step


def back_up(home, target):
    with closing(sqlite3.connect(home / "ledger.db")) as ledger, closing(sqlite3.connect(target)) as copy:
        ledger.backup(copy)


def test_a_copied_ledger_is_noticed_and_finishes_its_run(project):
    plan = project.plan(
        step("first", "count", "first"), step("g", "gate", "g"), step("pay", "count", "pay", repeatable=False)
    )
    running = project.start("run", plan, "--id", "r")
    project.at_gate("g")
    back_up(project.home, project.folder / "backup.db")
    project.open_gate("g")
    running.ends()
    highest = max(int(each or 0) for each in epochs(project))

    moved = project.folder / "moved"
    moved.mkdir()
    shutil.copy(project.folder / "backup.db", moved / "ledger.db")
    assert "is a copy" in project.refused("resume", "r", WAYBILL_HOME=moved)
    assert "will ask" not in project.run("restore", "--complete", WAYBILL_HOME=moved).out
    shutil.copy(project.folder / "backup.db", project.home / "ledger.db")  # the same file, with its old content
    assert "gone back in time" in project.refused("resume", "r")

    assert "1 open run" in project.run("restore").out
    assert "may have run after the backup" in project.run("resume", "r", status=3).err
    project.run("answer", "r", "pay", "skip")
    assert project.started == ["first", "g", "pay", "g"]
    assert project.json("replay", "r")["equal"] and max(int(each or 0) for each in epochs(project)) > highest

    # A complete copy has lost nothing, so it asks nothing.
    assert project.json("resume", "r", WAYBILL_HOME=moved)["output"] == "pay"


def epochs(project):
    with closing(sqlite3.connect(project.home / "ledger.db")) as ledger:
        rows = ledger.execute("SELECT bodies FROM receipts").fetchall()
    return [json.loads(line)["owner_epoch"] for (bodies,) in rows for line in bodies.split("\n")]


async def test_each_restore_of_one_backup_jumps_higher_and_runs_no_overdue_tick(tmp_path):
    due = Schedule("hourly", "0 * * * *", "UTC", "", {}, next_tick=int(time.time() // 3600 - 2) * 3600)
    async with home_ledger(tmp_path / "0", create=True) as database, Ledger(database, "p").transaction() as locked:
        await write_schedule(locked.session, "p", due)
        await write_schedule(locked.session, "p", replace(due, name="paused", next_tick=None, paused=True))
    reached, positions = [0], [0]
    for home in (tmp_path / "1", tmp_path / "2"):
        shutil.copytree(tmp_path / "0", home)
        await asyncio.sleep(0.01)
        # With no open run, an embedded process restores by itself.
        async with home_ledger(home, create=False) as database, continuous(database, home):
            reached.append((await origin.read_origin(database)).reached)
            positions.append(await Ledger(database, "p").feed.position())
            async with database.reading() as session:
                hourly, paused = [await read_schedule(session, "p", name) for name in ("hourly", "paused")]
        assert hourly.next_tick > due.next_tick + 7200 and "restored" in hourly.missed[0].why and paused.paused
    assert reached == sorted(set(reached)) and positions == sorted(set(positions))


async def test_a_restore_that_was_cut_short_must_be_run_again(tmp_path):
    async with home_ledger(tmp_path, create=True) as database:
        await origin.begin_restore(database)
        with pytest.raises(NeedsRestore, match="cut short"):
            await check_continuity(database, tmp_path)
        await restore(database, complete=False)
        await check_continuity(database, tmp_path)


async def test_a_token_that_may_have_been_revoked_since_the_backup_does_not_come_back(tmp_path):
    async with home_ledger(tmp_path, create=True) as database:
        for project in "pq":
            await Ledger(database, project).tokens.add("ci", project, "admin", "operator", 0, None)
        await restore(database, complete=True)
        await restore(database, complete=False, keep_tokens=True)
        assert (await restore(database, complete=False)).revoked_tokens == ["p/ci", "q/ci"]
        assert [bool(it.revoked_at) for it in (await find_tokens(database, ["p", "q"])).values()] == [True, True]
