"""The envelopes that the orchestrator sends."""

from typing import Any

from waybill.contracts import topology
from waybill.contracts.calls import CallAnswer
from waybill.contracts.envelope import (
    ORCHESTRATOR,
    SCHEMA_VERSION,
    CallResult,
    Grant,
    Report,
    Request,
    RequestBody,
    Review,
    Revoke,
    Settled,
)
from waybill.contracts.values import value_hash
from waybill.core import briefing, heads, policy
from waybill.core.state import Step, task_id
from waybill.core.turn import Turn


def _header(turn: Turn, task: str, dispatch: int, agent: str | None) -> dict[str, Any]:
    run_id, _, step_id = task.partition("/")
    return {
        "schema_version": SCHEMA_VERSION,
        "message_id": f"{turn.name}.{len(turn.mail)}",
        "project": turn.state.project,
        "task_id": task,
        "run_id": run_id,
        "step_id": step_id or task,
        "dispatch": dispatch,
        "correlation_id": f"{task}#{dispatch}",
        "sender": ORCHESTRATOR,
        "recipient": agent,
    }


def send_request(turn: Turn, step: Step) -> None:
    """To the agent's mailbox or, with its grant, to the worker whose ticket it fills."""
    assert step.agent and step.input and step.revision
    state, granted = turn.state, step.lane == "owned"
    run = state.runs[step.run_id]
    request = Request(
        kind="step.request",
        **_header(turn, step.task_id, step.dispatch, step.agent),
        parent_task_id=task_id(step.run_id, step.parent) if step.parent else None,
        causation_id=step.granted_on if granted else None,
        owner_epoch=step.epoch if granted else None,
        plan_version=run.version,
        budget_ref=next((name for name in step.holds if name.partition(":")[0] in step.allowance), None),
        state_version=run.restored + run.seq,
        input_ref=step.input,
        input_hash=value_hash(step.input),
        body=RequestBody(
            revision=step.revision,
            attempt=step.attempts if granted else step.attempts + 1,
            timeout_seconds=step.timeout_seconds,
            lease_seconds=turn.lease_seconds,
            requires=policy.requires(state, step),
            files=step.input_files,
            purpose="check" if step.role == "check" else "work",
            function=step.function,
            suspect=step.losses > 0,
            apart=policy.runs_apart(state, step),
            repo=heads.checkout(state, step),
            review=Review.model_validate(step.review) if step.review else None,
            brief=briefing.brief_of(state, turn.team, step),
            allowance=step.allowance or None,
            scheduled=run.scheduled,
            output_schema=policy.output_schema(state, turn.team, step),
        ),
    )
    if granted and step.owner:
        turn.mail.append((topology.worker_queue(state.project, step.owner), request))
    else:
        turn.mail.append((topology.mailbox(state.project, step.agent), request))


def revoke(turn: Turn, task: str, dispatch: int, agent: str | None, worker: str, *, unwanted: bool) -> None:
    envelope = Revoke(kind="step.revoke", unwanted=unwanted or None, **_header(turn, task, dispatch, agent))
    turn.mail.append((topology.worker_queue(turn.state.project, worker), envelope))


def _reply(turn: Turn, to: Report, kind: type[Grant | Revoke | Settled | CallResult], name: str, **fields: Any) -> None:
    header = _header(turn, to.task_id, to.dispatch, to.sender)
    envelope = kind(kind=name, causation_id=to.message_id, **header, **fields)
    turn.mail.append((topology.worker_queue(turn.state.project, to.reply_to), envelope))


def reply_grant(turn: Turn, to: Report, step: Step) -> None:
    _reply(turn, to, Grant, "step.grant", owner_epoch=step.epoch, timeout_seconds=step.timeout_seconds)


def is_unwanted(step: Step | None) -> bool:
    return step is None or step.closed or step.stopping is not None


def reply_revoke(turn: Turn, to: Report, step: Step | None) -> None:
    _reply(turn, to, Revoke, "step.revoke", unwanted=is_unwanted(step) or None)


def reply_settled(turn: Turn, to: Report) -> None:
    _reply(turn, to, Settled, "step.settled")


def reply_result(turn: Turn, to: Report, answer: CallAnswer) -> None:
    _reply(turn, to, CallResult, "call.result", body=answer, owner_epoch=to.owner_epoch)
