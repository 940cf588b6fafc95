"""Features whose libraries are optional."""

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
    return f"{feature} needs the extra {extra!r}; in Waybill's folder, run: pip install '.[{extra}]'"


def require_extra(extra: str, feature: str) -> None:
    if not has_extra(extra):
        raise Refused(how_to_install(extra, feature))
