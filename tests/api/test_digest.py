"""A run's digest, and the lengths of names."""

import pytest

from tests.api.support import post, served
from tests.cli.support import step, team

ASK = {"steps": [step("ok", "user", "Ship it?")]}


@pytest.fixture
async def api(tmp_path_factory):
    async with served(tmp_path_factory, default=team("echo")) as api:
        yield api


async def test_a_digest_counts_later_items_unless_they_are_notable(api):
    members = [step("first", "user", "Ship it?", when="{{ item == 23 }}")]
    each = {"id": "each", "for_each": list(range(25)), "steps": members}
    await post(api, "submit", id="d", plan={"steps": [each, step("last", "user", "And now?")]})
    await post(api, "wait", run_id="d")
    whole, digest = [await post(api, operation, run_id="d") for operation in ("status", "run/digest")]
    early = [name for at in range(20) for name in (f"each[{at}]", f"each[{at}].first")]
    assert list(digest["steps"]) == ["each", *early, "each[23]", "each[23].first", "last"]
    assert digest["steps"] == {name: whole["steps"][name] for name in digest["steps"]}
    assert sum(some["count"] for some in digest["left_out"]) == 8
    assert digest["questions"] == whole["questions"] != []


async def test_a_name_or_an_id_that_is_too_long_is_refused(api):
    await post(api, "submit", id="é" * 128, plan={"steps": [step("é" * 64, "user", "Ship it?")]})
    refused = await post(api, "submit", plan={"steps": [step("é" * 65, "user", "Ship it?")]}, status=400)
    assert "is not a valid name; use up to 64 letters" in refused["error"]
    assert "an id has up to 128" in (await post(api, "submit", id="é" * 129, plan=ASK, status=400))["error"]
