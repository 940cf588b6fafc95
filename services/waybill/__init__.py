"""Waybill: a runtime for teams of AI agents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from waybill.agents.context import AsyncContext, Context
    from waybill.agents.errors import DelegationFailed, NoEffect, Transient
    from waybill.agents.terms import Review

__all__ = ["AsyncContext", "Context", "DelegationFailed", "NoEffect", "Review", "Transient"]

# Loaded on use: every process that Waybill starts imports this file.
_MODULES = {
    "AsyncContext": "waybill.agents.context",
    "Context": "waybill.agents.context",
    "DelegationFailed": "waybill.agents.errors",
    "NoEffect": "waybill.agents.errors",
    "Review": "waybill.agents.terms",
    "Transient": "waybill.agents.errors",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'waybill' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
