from pathlib import Path

import pytest

from tests.servers import clean_environment
from tests.servers.environment import is_private


@pytest.mark.parametrize("name", ["WAYBILL_URL", "ANTHROPIC_BASE_URL", "GH_TOKEN", "GROQ_API_KEY", "PGHOST"])
def test_settings_and_credentials_are_private(name):
    assert is_private(name)


@pytest.mark.parametrize("name", ["WAYBILL_TEST_SERVERS", "PATH", "DOCKER_HOST", "SSL_CERT_FILE"])
def test_what_the_suite_needs_is_not(name):
    assert not is_private(name)


def test_a_subprocess_gets_only_what_is_listed(monkeypatch):
    for name in ("UNHEARD_OF", "PYTHONDONTWRITEBYTECODE", "WAYBILL_TEST_SOMETHING"):
        monkeypatch.setenv(name, "1")
    environment = clean_environment(WAYBILL_HOME=Path("home"))
    assert not {"UNHEARD_OF", "PYTHONDONTWRITEBYTECODE"} & environment.keys()
    assert environment["WAYBILL_TEST_SOMETHING"] == "1"
    assert environment["WAYBILL_HOME"] == "home"
    assert Path(environment["HOME"]) != Path.home()
