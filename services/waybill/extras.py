"""Features whose libraries are optional."""

import json
import shlex
import sys
from importlib.util import find_spec

from waybill.contracts.errors import Refused

_MODULES = {
    "a2a": "a2a",
    "mcp": "mcp",
    "models": "pydantic_ai_harness",
    "traces": "opentelemetry.exporter.otlp.proto.http",
}


def has_extra(extra: str) -> bool:
    """Without importing it."""
    try:
        return find_spec(_MODULES[extra]) is not None
    except ModuleNotFoundError:  # a package above it
        return False


def how_to_install(extra: str, feature: str) -> str:
    return f"{feature} needs the extra {extra!r}. To add it: {shlex.join(_install_command(extra))}"


def _install_command(extra: str) -> list[str]:
    """Into this environment, and from where this copy came: no index has Waybill."""
    from importlib.metadata import distribution

    installed = distribution("waybill-agents")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    url = origin.get("url", "URL")
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    is_editable = origin.get("dir_info", {}).get("editable")
    wanted = ["-e", f"{url}[{extra}]"] if is_editable else [f"waybill-agents[{extra}] @ {url}"]
    if (installed.read_text("INSTALLER") or "").strip() == "uv":  # its environments have no pip
        return ["uv", "pip", "install", "--python", sys.executable, *wanted]
    return [sys.executable, "-m", "pip", "install", *wanted]


def require_extra(extra: str, feature: str) -> None:
    if not has_extra(extra):
        raise Refused(how_to_install(extra, feature))
