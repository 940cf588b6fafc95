"""What follows when an attempt or a step does not succeed."""

from typing import Any

from waybill.contracts.limits import MAX_ERROR_CHARS
from waybill.contracts.receipt import State
from waybill.contracts.team import COMMANDER
from waybill.core import endings, policy
from waybill.core.encoding import shorten
from waybill.core.state import Question, Step
from waybill.core.turn import Turn


def requeue(turn: Turn, step: Step, kind: str, delay_seconds: float = 0, **changes: Any) -> None:
    """Back to PENDING; the next request has a new dispatch number."""
    timer: dict[str, Any] = {"wake_at": turn.now + delay_seconds} if delay_seconds else {}
    turn.record(step, kind, State.PENDING, **endings.clear_waits(step) | timer | changes)
    turn.advance(step)


def retry(turn: Turn, step: Step, error: str, *, cut_short: bool, delay_seconds: float = 0) -> None:
    """After a closed attempt. `cut_short` means that nobody knows how far it got."""
    if cut_short and step.unsafe:
        escalate(turn, step, error, f"Step {step.id} is not safe to repeat, and its attempt was cut short: {error}")
    elif policy.attempts_left(turn.state, step) <= 0:
        fail(turn, step, f"{error} (attempt {step.charged} of {step.charged})")
    else:
        requeue(turn, step, "retry", delay_seconds, error=error)


def fail(turn: Turn, step: Step, error: str, *, decided: bool = False) -> None:
    """Take the step's `on_failure` route. If a person has `decided` already, nobody is asked again."""
    error = shorten(error, MAX_ERROR_CHARS)
    route = turn.state.node(step).on_failure if policy.is_planned(step) else None
    if route == "ask_commander" and not decided:
        escalate(turn, step, error, f"Step {step.id} failed: {error}")
    elif route == "continue":
        skip(turn, step, error)
    else:
        endings.stop(turn, step, State.FAILED, error=error)


def skip(turn: Turn, step: Step, error: str | None) -> None:
    # What failed its check must not flow on as if it had passed; the receipts keep it.
    endings.stop(turn, step, State.SKIPPED, error=error, output=None, files={}, summary=None)


def escalate(turn: Turn, step: Step, error: str, text: str, *, first_option: str | None = None, **about: Any) -> None:
    """Block the step on a decision: a child step for the commander."""
    reassign = ["reassign AGENT"] if step.agent and not first_option else []
    options = [*([first_option] if first_option else []), "retry", "skip", *reassign, "abort"]
    decision_id = step.helper_id(step.helpers + 1)
    waits: dict[str, Any] = endings.clear_waits(step) | {"awaits": decision_id, "reason": "waits for a decision"}
    turn.record(step, "escalated", State.BLOCKED, error=error, helpers=step.helpers + 1, **waits)
    decision = turn.create(step, decision_id, role="decision", node=step.node, agent=COMMANDER, **about)
    ask(turn, decision, {"text": text, "options": options})


def ask(turn: Turn, step: Step, question: Question, **changes: Any) -> None:
    """A person has no worker and no mailbox: the request stands in the ledger until it is answered or times out."""
    turn.record(step, "requested", State.REQUESTED, **changes)
    wake_at = turn.now + policy.timeout_seconds(turn.state, step)
    turn.record(step, "asked", State.BLOCKED, question=question, reason="waits for a person", wake_at=wake_at)
