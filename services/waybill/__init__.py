"""Waybill: a runtime for teams of AI agents."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from waybill.agents.context import AsyncContext, Context
    from waybill.agents.errors import DelegationFailed, NoEffect, Stopped, Transient
    from waybill.agents.terms import Review
    from waybill.contracts.errors import Conflict, Invalid, NotFound, Refused, Unavailable, WaybillError
    from waybill.contracts.receipt import RunState, State
    from waybill.exports.checking import check_export
    from waybill.operations.results import RunResult
    from waybill.sdk.asynchronous import Waybill
    from waybill.sdk.blocking import BlockingWaybill
    from waybill.sdk.errors import RunBlocked, RunFailed, RunIncomplete
    from waybill.sdk.plans import Budget, Check, FormField, Input, Plan, Step, Stop
    from waybill.sdk.teams import Agent

__all__ = [
    "Agent",
    "AsyncContext",
    "BlockingWaybill",
    "Budget",
    "Check",
    "Conflict",
    "Context",
    "DelegationFailed",
    "FormField",
    "Input",
    "Invalid",
    "NoEffect",
    "NotFound",
    "Plan",
    "Refused",
    "Review",
    "RunBlocked",
    "RunFailed",
    "RunIncomplete",
    "RunResult",
    "RunState",
    "State",
    "Step",
    "Stop",
    "Stopped",
    "Transient",
    "Unavailable",
    "Waybill",
    "WaybillError",
    "check_export",
]

# Loaded on use: every process that Waybill starts imports this file.
_MODULES = {
    "Agent": "waybill.sdk.teams",
    "AsyncContext": "waybill.agents.context",
    "BlockingWaybill": "waybill.sdk.blocking",
    "Budget": "waybill.sdk.plans",
    "Check": "waybill.sdk.plans",
    "Conflict": "waybill.contracts.errors",
    "Context": "waybill.agents.context",
    "DelegationFailed": "waybill.agents.errors",
    "FormField": "waybill.sdk.plans",
    "Input": "waybill.sdk.plans",
    "Invalid": "waybill.contracts.errors",
    "NoEffect": "waybill.agents.errors",
    "NotFound": "waybill.contracts.errors",
    "Plan": "waybill.sdk.plans",
    "Refused": "waybill.contracts.errors",
    "Review": "waybill.agents.terms",
    "RunBlocked": "waybill.sdk.errors",
    "RunFailed": "waybill.sdk.errors",
    "RunIncomplete": "waybill.sdk.errors",
    "RunResult": "waybill.operations.results",
    "RunState": "waybill.contracts.receipt",
    "State": "waybill.contracts.receipt",
    "Step": "waybill.sdk.plans",
    "Stop": "waybill.sdk.plans",
    "Stopped": "waybill.agents.errors",
    "Transient": "waybill.agents.errors",
    "Unavailable": "waybill.contracts.errors",
    "Waybill": "waybill.sdk.asynchronous",
    "WaybillError": "waybill.contracts.errors",
    "check_export": "waybill.exports.checking",
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'waybill' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)
