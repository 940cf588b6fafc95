"""What workers say. Every report is fenced by its epoch and owner, and answered from the current state."""

from typing import Any

from waybill.contracts.envelope import Accept, CallRequest, Done, Failed, Handoff, Reject, Report, Started
from waybill.contracts.errors import Refused
from waybill.contracts.limits import MAX_HANDOFFS, MAX_PAUSE_SECONDS, MAX_PAUSES
from waybill.contracts.receipt import State
from waybill.core import budgets, calls, claims, endings, failure, holds, mail, policy, reuse, stopping
from waybill.core.events import Received
from waybill.core.state import Step
from waybill.core.turn import Turn

Ending = Done | Failed | Handoff
FromOwner = Started | CallRequest | Ending


def on_report(turn: Turn, event: Received) -> None:
    report = event.report
    if not event.speaker.speaks_for(report.project, report.sender):
        raise Refused(
            f"forged sender: the envelope says {report.sender!r} of project {report.project!r}, "
            f"but the broker login is that of {event.speaker.agent!r} of {event.speaker.project!r}"
        )
    step = turn.state.find(report.task_id)
    if step is not None and not step.closed:
        stopping.is_overtaken(turn, step)
    if step is None or step.dispatch != report.dispatch or step.lane not in ("mailed", "owned"):
        _on_late(turn, step, event)
    elif report.sender != step.agent:
        raise Refused(f"{report.task_id} was requested of {step.agent!r}, so {report.sender!r} may not answer for it")
    elif isinstance(report, Accept):
        claims.on_accept(turn, step, report)
    elif isinstance(report, Reject):
        claims.on_reject(turn, step, report)
    elif step.lane != "owned" or (step.owner, step.epoch) != (report.reply_to, report.owner_epoch):
        raise Refused(f"{report.task_id} was never granted to {report.reply_to} under epoch {report.owner_epoch}")
    else:
        _from_owner(turn, step, report, event)


def _from_owner(turn: Turn, step: Step, report: FromOwner, event: Received) -> None:
    if step.state == State.REQUESTED:
        if report.body.accepted_at is None:
            raise Refused(f"{report.task_id} is REQUESTED, and its {report.kind} carries no accept")
        claims.acknowledge(turn, step, step.actor)
    if step.state == State.ACKNOWLEDGED:
        turn.record(step, "started", State.WORKING, by=step.actor, facts={"started_at": report.body.started_at})
    if isinstance(report, Started):
        return
    if isinstance(report, CallRequest):
        calls.on_call(turn, step, report, event.repeat, event.objection)
        return
    if isinstance(report, Failed) and report.body.retry_after_seconds is not None:
        pause = min(report.body.retry_after_seconds, MAX_PAUSE_SECONDS)
        turn.set_pace(holds.agent_hold(step.agent), turn.now + pause)
    if report.body.ticket:
        turn.tickets.offer(report, 1 + (report.body.spare_tickets or 0))
        turn.to_dispatch[report.sender] = None
    else:
        mail.reply_settled(turn, report)
    if turn.notes:
        turn.notes.endings.append(report)
    facts: dict[str, Any] = {"usage": report.body.usage} if report.body.usage else {}
    if report.body.slept_seconds:
        facts["slept_seconds"] = report.body.slept_seconds
    if report.body.records or step.records:
        turn.record(step, "recorded", by=step.actor, records=report.body.records or {})
    if isinstance(report, Done):
        _on_done(turn, step, report, facts)
    elif isinstance(report, Failed):
        _on_failed(turn, step, report, facts)
    else:
        _on_handoff(turn, step, report, facts)


def _on_done(turn: Turn, step: Step, report: Done, facts: dict[str, Any]) -> None:
    body = report.body
    result: dict[str, Any] = {"output": body.output}
    if body.files or step.files:
        result["files"] = body.files
    if body.summary or step.summary:
        result["summary"] = body.summary
    if step.repo:
        result["change"] = body.change
    endings.done(turn, step, by=step.actor, facts=facts, **result)


def _on_failed(turn: Turn, step: Step, report: Failed, facts: dict[str, Any]) -> None:
    reason, error = report.body.reason, report.body.error
    facts |= {"reason": reason, "error": error}
    is_pause = report.body.retry_after_seconds is not None and step.pauses < MAX_PAUSES
    # A timeout that a budget shortened is the budget's doing.
    is_out_of_time = reason == "timeout" and step.timeout_seconds < policy.timeout_seconds(turn.state, step)
    is_free = is_pause or is_out_of_time or reason in ("stopped", "exhausted")
    counts: dict[str, Any] = {"charged": step.charged - is_free, "pauses": step.pauses + is_pause}
    turn.record(step, "attempt_failed", by=step.actor, facts=facts, lane=None, **counts)
    if reason == "error":
        failure.fail(turn, step, error)
    else:
        delay = 0 if is_free else policy.retry_delay_seconds(turn.state, step)
        failure.retry(turn, step, error, cut_short=reason != "transient", delay_seconds=delay)


def _on_handoff(turn: Turn, step: Step, report: Handoff, facts: dict[str, Any]) -> None:
    receiver = report.body.agent
    turn.record(step, "handoff", by=step.actor, facts=facts | {"to": receiver}, lane=None)
    if step.handoffs >= MAX_HANDOFFS:
        failure.fail(turn, step, f"it was handed off {MAX_HANDOFFS} times, which is the limit; next was {receiver!r}")
    elif why := _may_not_take(turn, step, receiver):
        failure.fail(turn, step, f"the hand-off was refused: {why}")
    else:
        moved: dict[str, Any] = {"agent": receiver, "handed_by": step.agent, "handoffs": step.handoffs + 1}
        fresh: dict[str, Any] = {"charged": 0, "rejections": 0, "function": None, "origin": reuse.fingerprint(step)}
        if step.writes:
            moved["change"] = report.body.change
        failure.requeue(turn, step, "rerouted", input=report.body.input or step.input, **moved, **fresh)


def _may_not_take(turn: Turn, step: Step, receiver: str) -> str | None:
    if turn.team is None:
        return None
    if why := policy.unlisted(turn.team, step.agent, receiver, "handoff_to"):
        return why
    if step.part in ("reply", "plan", "merge"):
        return f"only the {step.agent} does step {step.id}"
    if (step.role != "delegate" or step.writes) and policy.is_checker(turn.state, step, receiver):
        return f"agent {receiver!r} checks this work, so it cannot do any of it"
    if step.role == "delegate":  # a child stays within its parent's capabilities, whoever does it
        return policy.outranks(turn.team, receiver, turn.state.step(step.run_id, step.parent or "").agent)
    return policy.unfit(turn.team, receiver, policy.requires(turn.state, step))


def _on_late(turn: Turn, step: Step | None, event: Received) -> None:
    """The dispatch is over. What its owner still says is kept as a fact, and its cost is counted."""
    report: Report = event.report
    actor = f"{report.sender}@{report.reply_to}"
    if step and not event.repeat and step.unheard.get(str(report.owner_epoch)) == actor:
        facts: dict[str, Any] = {"report": report.kind, "body": report.model_dump(exclude_defaults=True).get("body")}
        if isinstance(report, Ending):
            facts |= {"ended": True, "usage": report.body.usage}
        if isinstance(report, Ending | CallRequest):
            turn.record(step, "late", by=actor, under=report.owner_epoch, facts=facts)
            budgets.look_again(turn, step)
    obeys = isinstance(report, Failed) and report.body.reason == "stopped"
    if turn.notes and not (event.repeat or obeys) and isinstance(report, Ending | CallRequest):
        turn.notes.fenced.append(report)
    if isinstance(report, Ending):
        if not turn.tickets.is_on_offer(report):  # else its first copy is in this turn, and is yet to be answered
            mail.reply_settled(turn, report)
    elif not isinstance(report, Reject):
        mail.reply_revoke(turn, report, step)
