"""Each client's configuration for `waybill mcp`. It names variables, and never holds their values."""

import json
import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from waybill.contracts.errors import Refused

FILES = {"claude": ".mcp.json", "codex": ".codex/config.toml", "cursor": ".cursor/mcp.json"}
_VARIABLES = [f"WAYBILL_{name}" for name in ("HOME", "PROJECT", "URL", "TOKEN", "BROKER_URL", "REDIS_URL")]
_MISSHAPEN = "it, its servers or their entries are not the maps that the client expects"
_CAUSES: dict[type, str] = {UnicodeDecodeError: "it is not UTF-8", AttributeError: _MISSHAPEN, TypeError: _MISSHAPEN}


def configuration(client: str, folder: Path, arguments: Sequence[str] = (), earlier: str = "") -> str:
    """The client's file: all that its `earlier` text holds, and Waybill's entry."""
    program = Path(sysconfig.get_path("scripts"), "waybill")
    command = [str(program)] if program.exists() else [sys.executable, "-m", "waybill"]
    # Clients start servers in various folders, and with a PATH that may lack the virtual environment.
    entry: dict[str, Any] = {"command": command[0], "args": [*command[1:], "mcp", "--folder", str(folder), *arguments]}
    dump: Callable[[Any], str]
    if client == "codex":
        import tomlkit

        document, key, dump = tomlkit.parse(earlier), "mcp_servers", tomlkit.dumps
    else:
        document, key = json.loads(earlier.strip() or "{}"), "mcpServers"
        dump = lambda data: json.dumps(data, indent=2, ensure_ascii=False) + "\n"  # noqa: E731
    own = document.setdefault(key, {}).setdefault("waybill", {})
    if "url" in own:
        raise ValueError("it already has a `waybill` server, over HTTP")
    own.update(entry)
    if client == "codex":  # Claude Code passes its environment on; these two pass only what is named
        own["env_vars"] = list(dict.fromkeys([*own.get("env_vars", []), *_VARIABLES]))
    elif client == "cursor":
        own["env"] = {name: f"${{env:{name}}}" for name in _VARIABLES if os.environ.get(name)} | own.get("env", {})
    return dump(document)


def write_configuration(client: str, folder: Path, arguments: Sequence[str] = ()) -> str:
    """Says what it did."""
    file = (folder / FILES[client]).resolve()
    try:
        earlier = file.read_text(encoding="utf-8-sig") if file.exists() else ""
        text = configuration(client, folder, arguments, earlier)
    except (ValueError, AttributeError, TypeError, OSError) as error:
        cause = _CAUSES.get(type(error), error)
        how = f"`waybill mcp --config {client}` prints the entry to add by hand"
        raise Refused(f"{file} is left as it is, since it cannot be added to: {cause}. {how}") from None
    if text == earlier:
        return f"{FILES[client]} already has Waybill's server"
    file.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        line_end = "\r\n" if file.exists() and b"\r\n" in file.read_bytes() else "\n"
        (draft := Path(scratch, file.name)).write_text(text, encoding="utf-8", newline=line_end)
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    return f"added Waybill's server to {FILES[client]}"
