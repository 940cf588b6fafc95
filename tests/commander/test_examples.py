"""The plans in examples/teams, on the scripted server."""

from pathlib import Path

from waybill.files import load_plan, load_team

from tests.models.server import result

EXAMPLES = Path(__file__).parents[2] / "examples/teams"


def run(waybill, name):
    load_plan(EXAMPLES / f"{name}.yaml").check_team(load_team(EXAMPLES / "waybill.yaml"))
    return waybill.run(EXAMPLES / f"{name}.yaml", steps=True)


def test_research_then_write(waybill, server):
    server.script(result({"result": [{"claim": "It runs again", "source": "guarantees.md"}]}), "Prose.")
    server.when("reviewer", result({"pass": True}))
    assert run(waybill, "research").steps["write"].state == "VERIFIED"
    researching, writing, _ = server.requests
    assert "# Guarantees" in researching.text and "# Guarantees" not in writing.text and "It runs again" in writing.last


def test_writer_and_reviewer(waybill, server):
    server.script("Too long.", "Right.")
    server.when("reviewer", result({"pass": False, "findings": [{"problem": "CUT IT"}]}), result({"pass": True}))
    assert run(waybill, "review").output == "Right." and "CUT IT" in server.seen_by("writer")[1].text


def test_pipeline(waybill, server):
    server.script("OUTLINE", "DRAFT", "word " * 61, "Edited.")
    assert run(waybill, "pipeline").output == "Edited."
    assert [each.last for each in server.requests[1:3]] == ["OUTLINE", "DRAFT"]


def test_parallel_then_merge_and_a_panel(waybill, server):
    server.when("writer", lambda seen: f"<{seen.system[-20:]}|{seen.last}>")
    server.when("boss", "Merged.")
    assert run(waybill, "parallel").output == run(waybill, "panel").output == "Merged."
    merging, judging = server.seen_by("boss")
    assert all(option in merging.last for option in ("SQLite", "PostgreSQL", "plain files"))
    assert all(role in judging.last for role in ("in production", "security engineer", "the bills"))
    assert ["team of four" in each.last for each in server.seen_by("writer")[3:]] == [True] * 3


def test_router(waybill, server):
    server.script(result({"desk": "support"}), "Restart it.")
    routed = run(waybill, "router")
    assert (routed.output, routed.steps["billing"].state) == ("Restart it.", "SKIPPED")
