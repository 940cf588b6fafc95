"""One team for all these tests, since each agent's first step imports pydantic-ai."""

import shutil
from pathlib import Path

import pytest
from waybill import Waybill

from tests.models.server import ModelServer
from tests.models.support import KEY, Bench, team


@pytest.fixture(scope="package")
def _bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models").resolve()
    shutil.copytree(Path(__file__).with_name("team"), folder, dirs_exist_ok=True)
    with ModelServer() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in {"SCRIPTED_KEY": KEY, "OPENAI_API_KEY": "meant-for-openai", "COLOUR": "green"}.items():
            patch.setenv(name, value)
        patch.setenv("ANTHROPIC_API_KEY", "meant-for-the-paired-url")
        patch.setenv("SHOP_TOKEN", "a-made-up-token")
        patch.setenv("ANTHROPIC_BASE_URL", server.url)
        with Waybill(team=team(server, folder), home=folder / "home") as waybill:
            yield Bench(server, waybill, folder)


@pytest.fixture
def bench(_bench):
    _bench.server.reset()
    (_bench.folder / "acts").write_text("")
    return _bench


@pytest.fixture
def server(bench):
    return bench.server
