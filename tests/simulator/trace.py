"""Everything that happens in a world, a line at a time."""

import json

from tests.simulator.network import Message


def _brief(data):
    return json.dumps(data, separators=(",", ":"))[:240] if data else ""


def _describe(message):
    try:
        said = ", ".join(f"{each['kind']} {each['task_id']}#{each['dispatch']}" for each in message.envelopes)
    except (ValueError, KeyError):
        said = repr(message.body[:60])
    return f"{said} → {message.address.rpartition('.')[2]}"


class Trace:
    def __init__(self, world, write=print):
        self._clock = world.clock
        self._write = write

    def _line(self, *words):
        self._write(f"{self._clock.awake:8.3f}  {' '.join(map(str, words))}".rstrip())

    def on_planned(self, run_id, draft):
        self._line("plan", run_id, json.dumps(draft.options))
        for step in draft.steps:
            self._line("plan", run_id, json.dumps(step.as_step()))
            for each in step.members or [step]:
                self._line("  script", each.id, each.script)

    def on_posted(self, network, message):
        self._line("send", _describe(message))

    def on_order(self, worker, order):
        self._line(worker, "gets", order.kind, f"{order.task_id}#{order.dispatch}")

    def on_commit(self, orchestrator, items, commit):
        names = (getattr(getattr(item, "report", None), "kind", type(item).__name__) for item in items)
        self._line(orchestrator, "commits", ", ".join(names), *map("; refused: {}".format, commit.refusals.values()))

    def on_receipt(self, task, receipt):
        facts = {} if receipt["kind"] == "submitted" else receipt["facts"]
        self._line("   ", task, receipt["kind"], receipt["state"] or "-", _brief(receipt["changes"]), _brief(facts))

    def on_said(self, run_id, step_id, text):
        self._line("PERSON", f"{run_id}/{step_id}", text)

    def on_started(self, execution):
        self._line("START", execution)

    def on_ended(self, execution):
        self._line("END", execution, "as", execution.ending)

    def on_answered(self, execution, call, answer):
        self._line(execution.task_id, call.op, call.more if call.op == "reserve" else call.key, "→", answer.outcome)

    def on_made(self, key):
        self._line("MADE", key)

    def on_undone(self, key):
        self._line("UNDONE", key)

    def on_fault(self, name, about):
        self._line("FAULT", name, _describe(about) if isinstance(about, Message) else about)

    def on_mended(self, name):
        self._line("MENDED", name)

    def on_joined(self, process):
        self._line(process, "starts")

    def on_crash(self, process):
        self._line(process, "dies")

    def on_freeze(self, process):
        self._line(process, "freezes")

    def on_cut(self, process):
        self._line(process, "is cut off")
