"""Who may write which transition, and the one function that changes state, live and in replay."""

from datetime import datetime
from enum import StrEnum
from hashlib import sha256

from waybill.contracts.envelope import ORCHESTRATOR
from waybill.contracts.errors import WaybillError
from waybill.contracts.receipt import Receipt, RunState, State
from waybill.contracts.team import COMMANDER, USER
from waybill.contracts.values import digest, value_hash
from waybill.core.slice import Slice
from waybill.core.state import CallRecord, Run, Step, task_id


class Party(StrEnum):
    ORCHESTRATOR = "orchestrator"
    GROUP = "orchestrator, for a step with no agent"
    RECEIVER = "receiver"
    OWNER = "owner"
    PERSON = "person"
    SUBMITTER = "submitter, for the run itself"
    KEEPER = "orchestrator, with a result that it kept"


_SET_ASIDE = (State.PENDING, State.BLOCKED, State.FAILED, State.SKIPPED, State.CANCELLED)
_UNFINISHED = (State.PENDING, State.REQUESTED, State.ACKNOWLEDGED, State.WORKING, State.DONE, State.BLOCKED)

TRANSITIONS: dict[tuple[State | None, State], frozenset[Party]] = {
    (None, State.PENDING): frozenset({Party.ORCHESTRATOR, Party.SUBMITTER}),
    (State.PENDING, State.REQUESTED): frozenset({Party.ORCHESTRATOR}),
    (State.PENDING, State.WORKING): frozenset({Party.GROUP}),
    (State.REQUESTED, State.ACKNOWLEDGED): frozenset({Party.RECEIVER}),
    (State.BLOCKED, State.ACKNOWLEDGED): frozenset({Party.PERSON}),
    (State.ACKNOWLEDGED, State.WORKING): frozenset({Party.OWNER, Party.PERSON}),
    (State.WORKING, State.DONE): frozenset({Party.OWNER, Party.PERSON, Party.GROUP}),
    (State.DONE, State.VERIFIED): frozenset({Party.ORCHESTRATOR}),
    (State.PENDING, State.DONE): frozenset({Party.KEEPER}),
    (State.BLOCKED, State.DONE): frozenset({Party.KEEPER}),
    (State.SUPERSEDED, State.PENDING): frozenset({Party.ORCHESTRATOR}),
    **{(old, new): frozenset({Party.ORCHESTRATOR}) for old in _UNFINISHED for new in _SET_ASIDE if old != new},
    **{(old, State.SUPERSEDED): frozenset({Party.ORCHESTRATOR}) for old in State if old != State.SUPERSEDED},
}

PEOPLE = (USER, COMMANDER)  # who may be a person; a step that reaches one is always the user's by then
RUN_OUTCOMES = {State.DONE: RunState.COMPLETED, State.FAILED: RunState.FAILED, State.CANCELLED: RunState.CANCELLED}


class Forbidden(WaybillError):
    """The receipt breaks a rule of the lifecycle. Nothing was changed."""


def is_caller(actor: str) -> bool:
    """No agent's name holds a colon, so no worker can pass for one."""
    return actor == USER or actor.startswith(("user:", "token:"))


def chain(previous_hash: str, body: bytes) -> str:
    return sha256(previous_hash.encode() + body).hexdigest()


def subject(step: Step) -> str:
    """What evidence is bound to."""
    assert step.output is not None
    return digest([value_hash(step.output), step.files, *([step.change["id"]] if step.change else [])])


def apply(state: Slice, receipt: Receipt, body: bytes) -> Step:
    """Check the receipt, whose stored form is `body`, and then change the state as it says."""
    run = state.runs.get(receipt.run_id) or Run(receipt.run_id, created_at=receipt.at)
    if receipt.seq != run.seq + 1:
        raise Forbidden(f"receipt {receipt.seq} of run {run.id} does not follow receipt {run.seq}")
    task = task_id(run.id, receipt.step_id or "")
    step = state.steps.get(task)
    _check(step, receipt)

    if receipt.at != run.updated_at:
        _count_waiting(run, receipt)
    is_new = receipt.kind == "created" or step is None
    if step is None or is_new:
        state.runs[run.id] = run
        step = state.steps[task] = (
            _next_generation(step) if step else Step(run.id, receipt.step_id or "", position=receipt.seq)
        )
        step.generation = run.version
    was_open = not (is_new or step.closed)
    _count(run, step, -1)
    for name, value in receipt.changes.items():
        setattr(step, name, value)
    if receipt.state is not None:
        step.state = receipt.state
    _count(run, step, +1)

    if step.parent is None:
        run.outcome = RUN_OUTCOMES[step.state] if step.closed else None
    elif was_open == step.closed:
        state.step(run.id, step.parent).open_children += -1 if was_open else 1
        run.delegated += is_new and step.role == "delegate"
    if receipt.state == State.DONE and run.version > 1:
        ran_in = receipt.facts.get("ran_in", 1) if receipt.actor == ORCHESTRATOR else run.version
        for holder in state.lineage(step):
            holder.ran_in = max(holder.ran_in, ran_in)
    if receipt.facts:
        _apply_facts(state, run, step, receipt)
    run.seq, run.hash, run.updated_at = receipt.seq, chain(run.hash, body), receipt.at
    return step


def _next_generation(old: Step) -> Step:
    """What earlier attempts may still do is remembered; all else starts afresh."""
    kept = ("position", "attempts", "helpers", "unheard", "provisional", "open_effects")
    step = Step(old.run_id, old.id, **{name: getattr(old, name) for name in kept})
    step.unheard_since = {epoch: old.unheard_since.get(epoch, old.generation) for epoch in old.unheard}
    return step


def _count_waiting(run: Run, receipt: Receipt) -> None:
    """The time since the last receipt is not the run's own if it was blocked, over, undriven or asleep."""
    is_idle = run.state != RunState.RUNNING or receipt.kind in ("adopted", "restored")
    if run.updated_at and (is_idle or "slept_seconds" in receipt.facts):
        gap = (datetime.fromisoformat(receipt.at) - datetime.fromisoformat(run.updated_at)).total_seconds()
        run.waited = round(run.waited + max(0.0, gap if is_idle else min(gap, receipt.facts["slept_seconds"])), 3)


def _count(run: Run, step: Step, sign: int) -> None:
    if step.question is not None:
        run.asking += sign
    elif step.wake_at is not None or (step.lane is not None and not step.waits_for_own_run):
        run.moving += sign


def _apply_facts(state: Slice, run: Run, step: Step, receipt: Receipt) -> None:
    facts = receipt.facts
    for name, value in facts.get("run", {}).items():
        setattr(run, name, value)
    usage: dict[str, float] = facts.get("usage", {})
    refund: dict[str, float] = {}
    generation = run.version
    if receipt.kind == "late" and "ended" in facts:
        epoch = str(receipt.owner_epoch)
        refund, generation = step.provisional.get(epoch, {}), step.unheard_since.get(epoch, step.generation)
        step.unheard = {other: actor for other, actor in step.unheard.items() if other != epoch}
        step.provisional = {other: charge for other, charge in step.provisional.items() if other != epoch}
    if usage or refund:
        for payer in state.lineage(step):
            if payer.generation <= generation:  # one that was made anew since was never charged for that attempt
                _charge(payer, usage, refund, is_measured=receipt.actor != ORCHESTRATOR)
    if receipt.kind == "call":
        record = state.calls[run.id, facts["key"]] = CallRecord(run_id=run.id, **facts)
        if record.shared:
            state.calls["", record.key] = record
        run.compensations += record.undoes is not None
        opened = [record.key] if record.state in ("intended", "unknown") else []
        step.open_effects = [key for key in step.open_effects if key != record.key] + opened
        run.in_doubt = [key for key in run.in_doubt if key != record.key] + (opened if record.compensation else [])


def _charge(payer: Step, usage: dict[str, float], refund: dict[str, float], *, is_measured: bool) -> None:
    totals = {unit: payer.usage.get(unit, 0) + usage.get(unit, 0) - refund.get(unit, 0) for unit in payer.usage | usage}
    payer.usage = {unit: round(total, 9) for unit, total in totals.items() if total > 1e-10}
    if payer.budget and is_measured:
        payer.peak = payer.peak | {unit: max(amount, payer.peak.get(unit, 0)) for unit, amount in usage.items()}


def _check(step: Step | None, receipt: Receipt) -> None:
    parties = _parties(step, receipt)
    if receipt.state is not None:
        old = step.state if step else None
        allowed = TRANSITIONS.get((old, receipt.state))
        if allowed is None:
            raise _forbid(receipt, f"no step goes from {old or 'nothing'} to {receipt.state}")
        if not allowed & parties:
            raise _forbid(receipt, f"only the {' or '.join(sorted(allowed))} may move it to {receipt.state}")
    if step is None:
        if receipt.state is None:
            raise _forbid(receipt, "it does not exist")
        return
    if receipt.kind == "late":
        if receipt.changes or step.unheard.get(str(receipt.owner_epoch)) != receipt.actor:
            raise _forbid(receipt, "a late fact comes from a closed attempt, and changes nothing")
    elif not parties:
        raise _forbid(receipt, f"epoch {receipt.owner_epoch} is not its open attempt, or has another owner")
    if receipt.kind == "created":
        if (step.state, step.closed) != (State.SUPERSEDED, True):
            raise _forbid(receipt, "it exists, and has not been superseded")
    elif step.closed and (receipt.changes or receipt.state) and receipt.state != State.SUPERSEDED:
        raise _forbid(receipt, f"it is {step.state}, which is final")
    if step.lane == "owned" and receipt.changes.get("owner", step.owner) not in (step.owner, None):
        raise _forbid(receipt, f"its attempt already belongs to {step.actor}")
    if receipt.state == State.VERIFIED:
        _check_evidence(step, receipt)


_ORCHESTRATOR = frozenset({Party.ORCHESTRATOR})
_ORCHESTRATOR_OF_GROUP = frozenset({Party.ORCHESTRATOR, Party.GROUP})
_OWNER = frozenset({Party.RECEIVER, Party.OWNER})


def _parties(step: Step | None, receipt: Receipt) -> frozenset[Party]:
    if receipt.actor == ORCHESTRATOR:
        # Either an earlier plan version's result, or the step's own, which its decider takes unchecked.
        if step and receipt.state == State.DONE and ("ran_in" in receipt.facts or step.output is not None):
            return frozenset({Party.KEEPER, *(_ORCHESTRATOR_OF_GROUP if step.agent is None else _ORCHESTRATOR)})
        return _ORCHESTRATOR_OF_GROUP if step and step.agent is None else _ORCHESTRATOR
    if step is None:
        return frozenset({Party.SUBMITTER} if receipt.step_id is None and is_caller(receipt.actor) else ())
    if step.lane == "owned" and receipt.actor == step.actor and receipt.owner_epoch == step.epoch:
        return _OWNER
    if step.lane == "mailed" and receipt.actor.startswith(f"{step.agent}@"):
        return frozenset({Party.RECEIVER})
    if is_caller(receipt.actor) and (step.agent == USER or receipt.state is None):
        return frozenset({Party.PERSON})
    return frozenset()


def _check_evidence(step: Step, receipt: Receipt) -> None:
    evidence = receipt.changes.get("evidence", step.evidence)
    if not evidence or not all(item["passed"] for item in evidence):
        raise _forbid(receipt, "VERIFIED needs evidence, all of it passing")
    if any(item["subject"] != subject(step) for item in evidence):
        raise _forbid(receipt, "the evidence is about another output")
    if any(item["by"] == step.agent for item in evidence):
        raise _forbid(receipt, f"the evidence is from {step.agent}, who did the work")


def _forbid(receipt: Receipt, why: str) -> Forbidden:
    return Forbidden(
        f"{receipt.actor} may not write {receipt.kind!r} for {receipt.run_id}/{receipt.step_id or ''}: {why}"
    )
