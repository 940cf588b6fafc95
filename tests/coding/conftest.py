import os
import shlex
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.coding.bench import KEY, Bench
from tests.coding.network import Network
from tests.models.server import ModelServer

_REAL = {"claude": ("claude_agent_sdk", "_bundled/claude"), "codex": ("codex_cli_bin", "bin/codex")}


@pytest.fixture(scope="session")
def network():
    network = Network()
    yield network
    network.close()


@pytest.fixture(scope="session")
def programs(network, tmp_path_factory):
    """A folder with the real `claude` and `codex`, each started inside the network namespace."""
    folder = tmp_path_factory.mktemp("programs")
    for name, (package, path) in _REAL.items():
        real = Path(find_spec(package).origin).parent / path
        (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join([*network.enter, str(real)])} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture(scope="session")
def stand_in(network):
    with ModelServer(network.listener, tokens=(1000, 100)) as server:
        yield server


@pytest.fixture
def model(stand_in):
    stand_in.reset()
    return stand_in


@pytest.fixture
def logins(tmp_path, programs, stand_in):
    """All the environment that the real programs get: a scratch HOME, and dummy keys for the stand-in."""
    (home := tmp_path / "user").mkdir()
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(
        f'model_provider = "local"\n[model_providers.local]\nname = "local"\nbase_url = "{stand_in.url}/v1"\n'
        'env_key = "LOCAL_KEY"\nrequest_max_retries = 0\nstream_max_retries = 0\n'
    )
    keys = {"ANTHROPIC_API_KEY": KEY, "LOCAL_KEY": KEY, "ANTHROPIC_BASE_URL": stand_in.url}
    # As if the extra `mcp` were not installed: Waybill's own server would take most of each tool's start.
    (home / "sitecustomize.py").write_text("import sys\nsys.modules['mcp'] = None\n")
    return {"HOME": str(home), "PYTHONPATH": str(home), "PATH": f"{programs}:/usr/bin:/bin", **keys}


@pytest.fixture
def bench(tmp_path, logins):
    with patch.dict(os.environ, logins, clear=True):
        yield Bench(tmp_path)
