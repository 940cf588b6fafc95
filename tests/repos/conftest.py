from contextlib import ExitStack

import pytest
from waybill import Waybill
from waybill.orchestrator import writer

from tests.repos.support import Crew, Repo


@pytest.fixture(autouse=True)
def no_git_settings(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", "/dev/null")


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "my app")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The start of a URL that is no path, and that git turns into one in the test's folder."""
    (tmp_path / "gitconfig").write_text(f'[url "{tmp_path}/"]\ninsteadOf = stand-in://host/\n')
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return "stand-in://host/"


@pytest.fixture
def crew():
    return Crew()


@pytest.fixture
def start(tmp_path, repo, crew):
    """Opens Waybill on the repository. Merges need no approval unless the test asks for it."""
    with ExitStack() as stack:

        def open_one(*, approve=(), agents=None, declared=None, **settings):
            team = {"repos": {"app": {"url": str(repo.folder), **settings}}, "policy": {"approve": list(approve)}}
            team["agents"] = declared or {}
            return stack.enter_context(Waybill(crew.agents(**agents or {}), team=team, home=tmp_path / "home"))

        yield open_one


@pytest.fixture(autouse=True)
def cold_cache(monkeypatch):
    """As after a restart: each commit loads what it needs, so a rule that reads after it has recorded goes wrong."""
    monkeypatch.setattr(writer, "MAX_CACHE_BYTES", -1)
