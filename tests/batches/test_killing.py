"""SIGKILL halfway. No answer has been gathered by then: finished batches are only in the run's steps."""

from collections import Counter

import pytest

from tests.batches.support import COMMAND, TEAM, Desk
from tests.cli.support import eventually
from tests.fleet import Fleet

TEXTS = [f"{'gate' if number == 40 else 'dog'} {number}" for number in range(80)]
LABELS = ["cat" if text.startswith("gate") else "dog" for text in TEXTS]


def kill_halfway(project, desk, **variables):
    desk.job(max_parallel=1)  # so a batch starts only once the one before is in the ledger
    desk.data(TEXTS)
    process = project.start(*COMMAND, **variables)
    eventually(lambda: "gate 40" in desk.asked() or process.poll())
    process.kill()
    process.ends(-9)
    assert len(desk.asked()) == 44
    assert not (project.folder / "out.csv").exists()


@pytest.mark.parametrize("change", ["nothing", "settings", "file"])
def test_no_finished_batch_is_repeated(project, desk, change):
    kill_halfway(project, desk)
    project.open_gate("gate")
    if change == "settings":
        desk.job(batch={"items": 7})
    elif change == "file":
        desk.data([*TEXTS, "dog new"])
    summary = project.json(*COMMAND)
    assert desk.output("label")[:80] == LABELS
    assert [text for text, times in Counter(desk.asked()).items() if times > 1] == TEXTS[40:44]
    assert len(summary["runs"]) == (2 if change == "settings" else 1)


def test_a_fleet_goes_on_without_its_client_and_shares_the_answers(
    project, tmp_path, database_url, broker_url, redis_url
):
    desk = Desk(project.folder)
    with Fleet(project.folder, database_url, broker_url, redis_url, TEAM) as fleet:
        fleet.scale(orchestrators=1, workers=1)
        remote = {"WAYBILL_URL": fleet.api_urls()[0], "WAYBILL_TOKEN": fleet.token}
        kill_halfway(project, desk, **remote)
        project.open_gate("gate")
        project.run(*COMMAND, **remote)
        assert desk.output("label") == LABELS
        assert desk.asked() == TEXTS

        desk.data(["fish new", *TEXTS[::-1], "poison \0"])
        assert project.json(*COMMAND, status=1, WAYBILL_HOME=tmp_path, **remote)["rows"]["missing"] == 1
        assert desk.output("label")[:81] == ["fish", *LABELS[::-1]]
        assert set(desk.asked()[80:]) == {"fish new", "poison \0"}
    assert not project.home.exists()
