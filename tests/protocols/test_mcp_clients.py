"""The clients' configuration files."""

import json
import tomllib

import pytest
from waybill.cli.mcp_clients import FILES, write_configuration
from waybill.contracts.errors import Refused

JSON = '\ufeff{"note": "é", "mcpServers": {"other": {"command": "x"}, "waybill": {"env": {"MINE": "1"}}}}'
TOML = '# my notes\nnote = "é"\n\n[mcp_servers.other]\ncommand = "x"\n\n[mcp_servers.waybill.env]\nMINE = "1"\n'


@pytest.mark.parametrize("client", FILES)
def test_a_file_keeps_what_it_held_and_gets_no_secret(tmp_path, monkeypatch, client):
    monkeypatch.setenv("WAYBILL_TOKEN", "a-secret")
    file = tmp_path / FILES[client]
    assert write_configuration(client, tmp_path).startswith("added")
    file.write_text(TOML if client == "codex" else JSON)
    file.chmod(0o600)
    write_configuration(client, tmp_path, ["--agent", "me"])
    text = file.read_text()
    data = (tomllib if client == "codex" else json).loads(text)
    servers = data.get("mcpServers") or data["mcp_servers"]
    assert (data["note"], servers["other"], servers["waybill"]["env"]["MINE"]) == ("é", {"command": "x"}, "1")
    assert servers["waybill"]["args"][-5:] == ["mcp", "--folder", str(tmp_path), "--agent", "me"]
    assert "a-secret" not in text and ("WAYBILL_TOKEN" in text) == (client != "claude")
    assert ("# my notes" in text) == (client == "codex") and file.stat().st_mode & 0o777 == 0o600
    assert "already has" in write_configuration(client, tmp_path, ["--agent", "me"])

    for broken in ("{ // not for us\n", "[1]\n[1]"):
        file.write_text(broken)
        with pytest.raises(Refused, match="is left as it is"):
            write_configuration(client, tmp_path)
        assert file.read_text() == broken
