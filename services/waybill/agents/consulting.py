"""Questions and delegations, for an agent that is no function and so cannot be replayed from the top.

Each is noted before it is made. The next attempt's runner makes that call again, and notes its results.
"""

from functools import partial
from hashlib import sha256
from typing import Any

from waybill.agents.asking import NO_DEFAULT, Question
from waybill.agents.wire import Link, Stopped, pack
from waybill.artifacts.base import Artifacts
from waybill.contracts.errors import StepError

_NOTES = "once:consultations"  # under this prefix, a checkpoint leaves the worktree alone
_EDITS = "edits"
Note = dict[str, Any]


def call(link: Link, op: str, **fields: Any) -> Any:
    """One journalled call. Raises StepError if it is refused."""
    answer = link.ask("call", {"op": op, **fields})
    if answer["outcome"] == "refused":
        raise StepError(answer["error"])
    return answer


class Consultations:
    """A call that has no result yet ends the attempt."""

    def __init__(self, link: Link, store: Artifacts) -> None:
        self._call = partial(call, link)
        self._store = store

    def ask(self, text: str, choices: list[str] | None) -> list[dict[str, Any]]:
        form = Question(text, choices, "string", None, NO_DEFAULT).form
        return self._make([{"agent": "user", "input": self._store.keep(text), "form": form}])

    def delegate(self, work: list[tuple[str, Any]]) -> list[dict[str, Any]]:
        return self._make([{"agent": agent, "input": self._store.keep(data)} for agent, data in work])

    def results(self) -> list[dict[str, Any]]:
        """Of all that the step's earlier attempts asked, oldest first.

        The attempt's first call must follow `restore_edits` and precede its work: it brings in the children's edits.
        """
        notes = self._notes()
        if notes and "results" not in notes[-1]:
            self._settle(notes)
        return [each for note in notes for each in self._described(note)]

    def restore_edits(self) -> bool:
        """Whether an earlier attempt left any, which are now in the worktree."""
        return bool(self._call("checkpoint.load", key=_EDITS)["outcome"] == "recorded")

    def save_edits(self) -> None:
        self._call("checkpoint.save", key=_EDITS, value={"data": None})

    def _make(self, tasks: list[dict[str, Any]]) -> list[dict[str, Any]]:
        notes = self._notes()
        if notes and "results" not in notes[-1]:  # a command agent's runner does not call `results`
            self._settle(notes)
        if note := next((note for note in notes if note["tasks"] == tasks), None):
            return self._described(note)
        self.save_edits()  # a delegation's answer brings back only the children's
        notes.append(note := {"tasks": tasks})
        self._keep(notes)
        if refusal := self._settle(notes):
            raise refusal
        return self._described(note)

    def _settle(self, notes: list[Note]) -> StepError | None:
        """Gets the last note's results, or else drops it."""
        tasks, refusal = notes[-1]["tasks"], None
        try:
            answer = self._call("delegate", key=sha256(pack(tasks)).hexdigest()[:32], tasks=tasks)
        except Stopped:
            raise
        except StepError as error:
            notes.pop()
            refusal = error
        else:
            notes[-1]["results"] = [{"output": it["output"], "error": it["error"]} for it in answer["results"]]
            self.save_edits()
        self._keep(notes)
        return refusal

    def _described(self, note: Note) -> list[dict[str, Any]]:
        found = []
        for task, result in zip(note["tasks"], note["results"], strict=True):
            about = {"agent": task["agent"], "asked": self._store.load(task["input"])}
            if result["error"] is None:
                output = self._store.load(result["output"])
                found.append(about | {"result": output["answer"] if "form" in task else output})
            else:
                found.append(about | {"error": result["error"]})
        return found

    def _notes(self) -> list[Note]:
        answer = self._call("checkpoint.load", key=_NOTES)
        return list(self._store.load(answer["value"])) if answer["outcome"] == "recorded" else []

    def _keep(self, notes: list[Note]) -> None:
        self._call("checkpoint.save", key=_NOTES, value=self._store.keep(notes))
