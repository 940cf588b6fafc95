"""What follows when an attempt or a step does not succeed."""

from typing import Any

from waybill.contracts.limits import MAX_ERROR_CHARS
from waybill.contracts.receipt import State
from waybill.contracts.team import USER
from waybill.core import commanding, endings, policy
from waybill.core.encoding import shorten
from waybill.core.state import Step
from waybill.core.turn import Turn


def requeue(turn: Turn, step: Step, kind: str, delay_seconds: float = 0, **changes: Any) -> None:
    """Back to PENDING; the next request has a new dispatch number."""
    timer: dict[str, Any] = {"wake_at": turn.now + delay_seconds} if delay_seconds else {}
    turn.record(step, kind, State.PENDING, **endings.clear_waits(step) | timer | changes)
    turn.advance(step)


def retry(turn: Turn, step: Step, error: str, *, cut_short: bool, delay_seconds: float = 0) -> None:
    """After a closed attempt. `cut_short` means that nobody knows how far it got."""
    if cut_short and step.unsafe:
        ask_before_repeating(turn, step, error)
    elif policy.attempts_left(turn.state, step) <= 0:
        fail(turn, step, f"{error} (attempt {step.charged} of {step.charged})")
    else:
        requeue(turn, step, "retry", delay_seconds, error=error)


def ask_before_repeating(turn: Turn, step: Step, error: str) -> None:
    text = f"Step {step.id} is not safe to repeat, and its attempt was cut short: {error}"
    escalate(turn, step, error, text, to_person=True)


def fail(turn: Turn, step: Step, error: str, *, decided: bool = False) -> None:
    """Take the step's `on_failure` route. If a person has `decided` already, nobody is asked again."""
    error, node = shorten(error, MAX_ERROR_CHARS), turn.state.node(step)
    route = ("ask_commander" if node.spec.decider else node.on_failure) if policy.is_planned(step) else None
    item, fan_out = _tolerant_item(turn, step) if route else (None, None)
    if item and fan_out and (item.stopping or _tolerates_another(turn, fan_out)):
        _drop_item(turn, step, item, fan_out, error)
    elif route == "ask_commander" and not decided:
        escalate(turn, step, error, f"Step {step.id} failed: {error}")
    elif route == "continue":
        skip(turn, step, error)
        if fan_out and fan_out.stopping is None:
            skip(turn, fan_out, shorten(f"more items failed than it tolerates; {step.id}: {error}", MAX_ERROR_CHARS))
    else:
        endings.stop(turn, step, State.FAILED, error=error)


def _tolerant_item(turn: Turn, step: Step) -> tuple[Step, Step] | tuple[None, None]:
    """The item that fails with this step, and its for_each, if that has `tolerate`."""
    state = turn.state
    item = step if step.role == "item" else state.step(step.run_id, step.parent or "")
    is_optional = item is not step and state.node(step).spec.on_failure == "continue"
    if item.role != "item" or is_optional or state.node(item).spec.tolerate is None:
        return None, None
    return item, state.step(item.run_id, item.parent or "")


def _tolerates_another(turn: Turn, fan_out: Step) -> bool:
    return fan_out.failed_items + 1 <= (turn.state.node(fan_out).spec.tolerate or 0) * fan_out.item_count + 1e-9


def _drop_item(turn: Turn, step: Step, item: Step, fan_out: Step, error: str) -> None:
    if item.stopping is None:
        turn.record(fan_out, "tolerated", facts={"item": item.id}, failed_items=fan_out.failed_items + 1)
        skip(turn, item, error)
    if item is not step:
        skip(turn, step, error)


def skip(turn: Turn, step: Step, error: str | None) -> None:
    # What failed its check must not flow on as if it had passed; the receipts keep it.
    endings.stop(turn, step, State.SKIPPED, error=error, output=None, files={}, summary=None)


def escalate(turn: Turn, step: Step, error: str, text: str, *, to_person: bool = False, **about: Any) -> None:
    """Block the step on a decision. If it is `about` an effect, the decision is whether that happened."""
    has_failed_check = step.output is not None and bool(step.evidence) and not step.evidence[-1]["passed"]
    options = ["done RESULT", "retry", "skip", "abort"] if about else ["retry", "skip", "abort"]
    if step.agent and not about and not step.into:  # only verified commits are merged, and only by `merge`
        options[2:2] = ["reassign AGENT", *(["accept"] if has_failed_check else [])]
    if step.part in ("plan", "merge") and not about:  # nobody else does these, and without them there is no result
        options = ["retry", "abort"]
    elif not about and not step.part and commanding.may_replan(turn.state, step):
        options.insert(-1, "replan HINT")
    decider = USER if to_person else commanding.decider_of(turn.state, step)
    findings = step.evidence[-1]["findings"] if has_failed_check else []
    shown: dict[str, Any] = {"text": text, "options": options, "step": step.id, "error": error, "findings": findings}
    if has_failed_check:
        shown["output"] = dict(step.output or {}).get("data", step.output)  # a large one stays a reference
    turn.record(step, "escalated", error=error, decisions=step.decisions + 1)
    block_on(turn, step, "waits for a decision", role="decision", agent=decider, input={"data": shown}, **about)


def block_on(turn: Turn, step: Step, reason: str, **child: Any) -> None:
    waits: dict[str, Any] = endings.clear_waits(step) | {"reason": reason}
    if step.holds:  # its scopes too, since the wait may be long
        waits["holds"] = {}
    turn.await_helper(step, "blocked", child, State.BLOCKED, **waits)
