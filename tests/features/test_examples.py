"""Runs the commands at the top of each example's plan, with no server and on a fleet."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
from waybill.files import load_team

from tests.cli.support import project_in
from tests.fleet import Fleet

EXAMPLES = Path(__file__).parents[2] / "examples"
NAMES = ("routing", "review", "people", "budget", "limits", "replan")
WAITS = 3


def copy_examples(folder):
    for name in NAMES:
        shutil.copytree(EXAMPLES / name, folder / "examples" / name, ignore=shutil.ignore_patterns(".*", "__*"))


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, postgres, rabbitmq, redis_server):
    """One team, made of all the examples'."""
    folder, team = tmp_path_factory.mktemp("examples"), {"agents": {}, "limits": {}}
    copy_examples(folder)
    for name in NAMES:
        for key, entries in load_team(EXAMPLES / name / "plan.yaml").model_dump(exclude_defaults=True).items():
            team[key] |= entries
        for module in (EXAMPLES / name).glob("*.py"):
            shutil.copy(module, folder)
    database_url, broker_url = postgres.start().new_database(), rabbitmq.start().new_vhost()
    with Fleet(folder, database_url, broker_url, redis_server.start().new_database(), lease_seconds=10) as fleet:
        (folder / "waybill.yaml").write_text(json.dumps(team))
        fleet.scale(orchestrators=1, workers=1)
        yield fleet
    postgres.drop_database(database_url)
    rabbitmq.delete_vhost(broker_url)


class Reader:
    """Types what an example says. On a fleet, `run` is `submit` and `wait`, and `resume` is `wait`."""

    def __init__(self, folder, type_in, is_fleet):
        self.folder, self._type_in, self._is_fleet = folder, type_in, is_fleet

    def follow(self, name, *statuses):
        """The results of its `run` and `resume` commands, which must exit with these statuses."""
        expected, results = iter(statuses), []
        for line in re.findall(r"^#   waybill (.*)", (EXAMPLES / name / "plan.yaml").read_text(), re.MULTILINE):
            words = shlex.split(line)
            if words[0] not in ("run", "resume"):
                self._type_in(*words)
                continue
            if self._is_fleet:
                run_id = self._type_in("submit", *words[1:]).stdout.strip() if words[0] == "run" else words[1]
                words = ["wait", run_id]
            results.append(json.loads(self._type_in(*words, "--json", status=next(expected)).stdout))
        return results


@pytest.fixture(params=["embedded", "fleet"])
def reader(request, tmp_path_factory):
    if request.param == "fleet":
        fleet = request.getfixturevalue("fleet")
        yield Reader(fleet.folder, fleet.cli, is_fleet=True)
        return
    with project_in(tmp_path_factory) as project:
        (project.folder / "waybill.yaml").unlink()
        copy_examples(project.folder)
        yield Reader(project.folder, project.run, is_fleet=False)


def of(result, field, *step_ids):
    return [result["steps"][step_id][field] for step_id in step_ids]


def test_routing(reader):
    asking, answered, nothing = reader.follow("routing", WAITS, 0, 0)
    assert of(asking, "state", "lines[2]", "lines[2].ask", "lines[3].ask") == ["DONE", "SKIPPED", "BLOCKED"]
    assert [line.split(":")[0] for line in answered["output"]] == ["English", "German", "French", "French"]
    assert (nothing["output"], of(nothing, "state", "lines")) == ([], ["CANCELLED"])


def test_review(reader):
    blue, pale, yellow = reader.follow("review", 0, WAITS, 0)
    assert [of(it, "attempts", "colour") for it in (blue, pale, yellow)] == [[3], [4], [5]]
    assert "too pale (round 4 of 4)" in pale["steps"]["colour"]["error"]
    assert (yellow["output"], of(yellow, "state", "colour")) == ("727200", ["VERIFIED"])


def test_people(reader):
    *_, unapproved, sent = reader.follow("people", WAITS, WAITS, WAITS, 0)
    assert of(unapproved, "attempts", "post") == [0]
    assert sent["output"] == "For 20 hours, please pay 1,850.00 EUR within 14 days."
    (mail,) = reader.folder.glob("outbox/**/invoice.eml")
    assert "To: accounts@example.com" in mail.read_text()


def test_budget(reader):
    exhausted, raised = reader.follow("budget", WAITS, 0)
    items = [f"counts[{index}]" for index in range(5)]
    assert of(exhausted, "state", *items) == ["DONE"] * 3 + ["PENDING"] * 2
    assert of(raised, "attempts", *items) == [1] * 5 and all(each["tokens"] > 100 for each in raised["output"])


def test_limits(reader):
    (result,) = reader.follow("limits", 0)
    modules = [line.split()[-1] for line in result["output"].splitlines()]
    assert modules[0] == "secrets" and len(modules) == 6


def test_replan(reader):
    first, wider, again = reader.follow("replan", 0, 0, 0)
    assert first["output"] != wider["output"] == again["output"]
    steps = ("read[0]", "read[1]", "read[2]", "rank")
    assert (of(wider, "attempts", *steps), of(again, "attempts", *steps)) == ([2, 1, 0, 2], [3, 1, 0, 2])
