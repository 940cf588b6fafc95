"""How often each fault and each path came about. A fault that never strikes proves nothing."""

from collections import Counter

from waybill.ledger.dead_letters import DeadLetter
from waybill.orchestrator.writer import Incoming

from tests.simulator import faults
from tests.simulator.orchestrator import CRASH_POINTS, UNSURE


def _each(prefix, names):
    return [f"{prefix} {name}" for name in names.split(", ")]


EXPECTED = [
    *(f"fault: {kind.__name__.replace('_', ' ')}" for kind in faults.IN_A_FLEET),
    *(f"fault: orchestrator fails {point}" for point in CRASH_POINTS),
    *_each("fault:", f"{UNSURE}, step kills its worker, heartbeat is late or lost"),
    *_each("fault: message is", "dropped, duplicated, delayed, reordered"),
    *_each("run", "COMPLETED, FAILED, CANCELLED"),
    *_each("receipt", "verified, skipped, lease_expired, late, handoff, delegated, resumed, withdrawn"),
    *_each("receipt", "escalated, computing, joined, compensated, adopted, interrupted, split, checking, revoked"),
    *_each("rejected as", "busy, crowded, revision"),
    *_each("execution ends as", "done, error, transient, handoff, timeout, stopped, died"),
    *_each("effect.begin:", "go, recorded, look_up, busy"),
    *_each("effect.end", "done, absent, unknown"),
    *_each("checkpoint.load:", "recorded, absent"),
    *_each("person says", "approve, deny, retry, skip, abort, reassign, done of an effect, retry of an effect"),
    *_each("sweep finds", "lost, unclaimed, team_changed"),
    *_each("paged", "fan-out, cancellation"),
    *_each("late", "step.done, step.failed, call.request"),
    *_each("exhausted:", "steps, calls, tokens, cost_usd, timeout, the run, a step, an item"),
    *_each("receipt", "reserved, budget_set, gave_up, unexhausted, sent_back, waived, approved, defaulted, tolerated"),
    *_each("receipt", "replanned, reopened, superseded"),
    *_each("person says", "raise, accept, a form, nonsense"),
    *_each("held by", "concurrency, tokens, agent, key, gate"),
    *_each("nobody answers", "step, approval, delegate"),
    *_each("replan", "changes a step, adds a step, removes a step, retries, redoes a step"),
    *_each("replan of a run that is", "open, COMPLETED, FAILED, CANCELLED"),
    *_each("stop condition ends a run as", "DONE, FAILED"),
    *("reservation waits", "granted after a pause", "gave way to priority", "risky start", "agent decides"),
    *("round changed nothing", "result reused", "attempt superseded", "tick", "tick caught up"),
    *("granted ahead", "dead letter", "report refused", "stray attempt", "effect undone", "cold cache compared"),
    *("spare ticket filled", "presumed rightly", "presumed wrongly"),
]


def _feature_paths(receipt):
    changes, facts, step_id = receipt["changes"], receipt["facts"], receipt["step_id"]
    if receipt["kind"] == "exhausted":
        yield f"exhausted: {facts['unit']}"
        yield f"exhausted: {'the run' if not step_id else 'an item' if step_id.endswith(']') else 'a step'}"
    if changes.get("line"):
        yield f"held by {changes['line'].partition(':')[0]}"
    if changes.get("wants"):
        yield "reservation waits"
    if changes.get("stopped_by"):
        yield f"stop condition ends a run as {changes['stopping']}"
    if "priority" in facts.get("why", ""):
        yield "gave way to priority"
    if "changed nothing" in (changes.get("error") or ""):
        yield "round changed nothing"
    if "reused" in facts:
        yield "result reused"


class Coverage:
    def __init__(self):
        self.counts = Counter()

    def on_path(self, name):
        self.counts[name] += 1

    def on_fault(self, name, about):
        self.on_path(f"fault: {name}")

    def on_ended(self, execution):
        self.on_path(f"execution ends as {execution.ending}")

    def on_undone(self, key):
        self.on_path("effect undone")

    def on_answered(self, execution, call, answer):
        self.on_path(f"{call.op} {call.outcome}" if call.op == "effect.end" else f"{call.op}: {answer.outcome}")

    def on_commit(self, orchestrator, items, commit):
        causes = [step.granted_on for step in commit.changes.steps.values() if step.lane == "owned"]
        self.counts["spare ticket filled"] += len(causes) - len(set(causes))
        self.counts.update(orchestrator.world.database.presumptions)
        orchestrator.world.database.presumptions.clear()
        for place, item in enumerate(items):
            if isinstance(item, DeadLetter):
                self.on_path("dead letter")
            elif isinstance(item, Incoming):
                self.counts["report refused"] += place in commit.refusals
            elif finding := getattr(item, "finding", None):
                self.on_path(f"sweep finds {finding}")
            else:
                self.counts["stray attempt"] += hasattr(item, "worker")

    def on_receipt(self, task, receipt):
        kind, changes = receipt["kind"], receipt["changes"]
        self.on_path(f"receipt {kind}")
        for name in _feature_paths(receipt):
            self.on_path(name)
        if kind == "rejected":
            self.on_path(f"rejected as {receipt['facts']['reason']}")
        elif kind == "late":
            self.on_path(f"late {receipt['facts']['report']}")
        elif kind == "requested" and changes.get("lane") == "owned":
            self.on_path("granted ahead")
        elif kind in ("opened", "stopping") and changes.get("wake_at"):
            self.on_path("paged fan-out" if kind == "opened" else "paged cancellation")
        elif receipt["step_id"] is None and changes.get("closed"):
            self.on_path(f"run {kind.upper().replace('DONE', 'COMPLETED')}")
