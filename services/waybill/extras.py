"""Features whose libraries are optional."""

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
    """It names this environment, where the installed copy meets the requirement and only the libraries are fetched."""
    from importlib.metadata import distribution

    wanted = f"waybill-agents[{extra}]"
    if (distribution("waybill-agents").read_text("INSTALLER") or "").strip() == "uv":  # its environments have no pip
        return ["uv", "pip", "install", "--python", sys.executable, wanted]
    return [sys.executable, "-m", "pip", "install", wanted]


def require_extra(extra: str, feature: str) -> None:
    if not has_extra(extra):
        raise Refused(how_to_install(extra, feature))
