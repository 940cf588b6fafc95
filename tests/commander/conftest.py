"""One team for all these tests. Its three tiers speak through the three provider clients."""

import json

import pytest
from waybill import Waybill

from tests.models.server import ModelServer

PRICE = {"input": 10, "output": 100}


def team(server):
    return {
        "agents": {
            "commander": server.agent("boss", "anthropic", instructions="COMMANDERS OWN", price=PRICE),
            "researcher": server.agent("researcher", "responses", description="Finds sources", price=PRICE),
            "writer": server.agent("writer", description="Writes prose", instructions="WRITERS OWN", price=PRICE),
            "reviewer": server.agent("reviewer", price=PRICE),
            "count": {"command": ["wc", "-w"], "description": "Counts words"},
        }
    }


@pytest.fixture(scope="package")
def _server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def server(_server):
    _server.reset()
    return _server


@pytest.fixture(scope="package")
def waybill(_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("commander")
    (folder / "waybill.yaml").write_text(json.dumps(team(_server)))
    with Waybill(team=folder / "waybill.yaml", home=folder / "home") as waybill:
        yield waybill
