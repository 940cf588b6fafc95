"""`waybill secrets`, settings that are read from files, and the link of `waybill console`."""

import asyncio
import json
import os
import stat

import pytest
from waybill.api.sign_in import SignInLink
from waybill.cli.tokens import console_link
from waybill.contracts.errors import Refused
from waybill.operations.fleet_secrets import write_secrets
from waybill.settings import load_settings

from tests.api import support
from tests.cli.support import TOKEN, team


def broker_hashes(folder):
    users = json.loads((folder / "rabbitmq/definitions.json").read_text())["users"]
    return {user["name"].rpartition(".")[2]: user["password_hash"] for user in users}


def test_secrets_are_kept_until_deleted_and_a_leaver_is_shut_out(tmp_path):
    usual = os.umask(0o077)
    try:
        write_secrets(tmp_path, "default", ["a", "b"])
    finally:
        os.umask(usual)
    modes = [stat.S_IMODE((tmp_path / name).stat().st_mode) for name in (".", "postgres", "postgres/password")]
    assert modes == [0o700, 0o755, 0o644]
    first = broker_hashes(tmp_path)
    assert write_secrets(tmp_path, "default", ["a", "b"]) == []

    (tmp_path / "agents/a/WAYBILL_BROKER_URL").unlink()
    write_secrets(tmp_path, "default", ["a", "c"])
    second = broker_hashes(tmp_path)
    assert second["waybill"] == first["waybill"] and second["b"] == ""
    assert second["c"] and second["a"] not in ("", first["a"])
    assert ".default.b " not in (tmp_path / "redis/redis.conf").read_text()


def test_a_folder_that_is_not_its_own_is_refused(tmp_path):
    write_secrets(tmp_path / "fleet", "default", ["a"])
    with pytest.raises(Refused, match="may be of another project"):
        write_secrets(tmp_path / "fleet", "shop", ["a"])
    with pytest.raises(Refused, match="holds other things, such as 'fleet'"):
        write_secrets(tmp_path, "default", ["a"])


def test_settings_come_from_files_unless_the_environment_has_them(tmp_path, monkeypatch):
    write_secrets(tmp_path, "default", ["a"])
    monkeypatch.setenv("WAYBILL_SECRETS_DIR", str(tmp_path / "agents/a"))
    worker = load_settings()
    assert worker.broker_url.startswith("amqp://waybill.") and worker.redis_url and worker.worker_metrics_token
    assert not (worker.token or worker.database_url or worker.metrics_token)

    (tmp_path / "orchestrator/WAYBILL_TOKEN").write_bytes(b"\xef\xbb\xbfsecret\r\n")
    monkeypatch.setenv("WAYBILL_SECRETS_DIR", str(tmp_path / "orchestrator"))
    monkeypatch.setenv("WAYBILL_TOKEN", "")
    monkeypatch.setenv("WAYBILL_REDIS_URL", "redis://other")
    assert (load_settings().token, load_settings().redis_url) == ("secret", "redis://other")

    monkeypatch.setenv("WAYBILL_SECRETS_DIR", str(tmp_path / "missing"))
    with pytest.raises(Refused, match=r"WAYBILL_SECRETS_DIR: cannot read .*missing"):
        load_settings()


async def test_a_link_signs_in_once_and_no_other_token_is_exchanged(tmp_path_factory, monkeypatch, capsys):
    serving = support.serving

    def with_links(service, listener):
        SignInLink(service, lifetime_seconds=0)
        return serving(service, listener)

    monkeypatch.setattr(support, "serving", with_links)
    async with support.served(tmp_path_factory, default=team("echo")) as api:
        monkeypatch.setenv("WAYBILL_URL", api.url)
        monkeypatch.setenv("WAYBILL_TOKEN", TOKEN)
        await console_link("https://waybill.example/")
        address, _, code = capsys.readouterr().out.strip().rpartition("/")
        assert address == "https://waybill.example/#/sign-in"

        def follow(code):
            return api.http.post("/sign-in", headers=support.bearer(code))

        answers = sorted(await asyncio.gather(*(follow(code) for _ in range(4))), key=lambda each: each.status_code)
        assert [each.status_code for each in answers] == [200, 401, 401, 401]
        session = answers[0].json()["session"]
        assert "admin" in (await support.post(api, "whoami", session))["roles"]
        await support.post(api, "whoami", code, status=401)
        for other in (session, TOKEN, "wbt_unknown"):
            assert (await follow(other)).status_code == 401
        await support.post(api, "whoami", session)
