"""A run's journal of calls. Each receipt replaces a whole line."""

from typing import Any

from waybill.contracts.envelope import ORCHESTRATOR
from waybill.core.state import SHARED, Step
from waybill.core.turn import Turn


def effect_key(name: str, shared: bool) -> str:
    return f"{SHARED if shared else 'effect:'}{name}"


def effect_name(key: str) -> str:
    return key.partition(":")[2]


def write(turn: Turn, step: Step, key: str, *, by: str = ORCHESTRATOR, **fields: Any) -> None:
    line = {"key": key, "state": "done", "step_id": step.id, "epoch": step.epoch, "stamp": turn.state.next_number()}
    line |= fields
    turn.record(step, "call", by=by, facts=line)


def write_effect_done(turn: Turn, step: Step, key: str, *, by: str, compensation: Any, **fields: Any) -> None:
    write(turn, step, key, by=by, state="done", **fields)
    if compensation and step.role != "compensation":
        number = turn.state.runs[step.run_id].compensations + 1
        write(turn, step, f"undo:{number}", by=by, undoes=key, compensation=compensation, **fields)
