"""A person has no worker and no mailbox: a request stands in the ledger until it is answered or times out."""

from typing import Any, cast

from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.contracts.receipt import State
from waybill.contracts.team import USER, Team
from waybill.contracts.values import Inline, Value, digest, value_hash
from waybill.core import heads, policy, reuse
from waybill.core.encoding import encode, shorten, text_of
from waybill.core.graph import Graph
from waybill.core.scope import NULL
from waybill.core.state import Question, Step
from waybill.core.template_tags import OPENING
from waybill.core.turn import Turn

MAX_NOTICE_CHARS = 2_000
# These are made by the runtime, and their input holds their text and options.
OWN_ROLES = ("decision", "approval", "budget")


def shown(step: Step) -> dict[str, Any]:
    """The input of a step of one of those roles."""
    return cast(dict[str, Any], cast(Inline, step.input)["data"])


def shown_text(value: Value | None) -> str:
    if value is not None and "data" not in value:
        return f"({value['size']} bytes, as artifact {value['sha256']})"
    data = value["data"] if value else None  # type: ignore[typeddict-item]
    return shorten(text_of(data), MAX_INLINE_BYTES)


def ask(turn: Turn, team: Team, step: Step) -> None:
    if step.agent != USER:  # a commander's, in a team that has none. So replay need not know the team
        turn.record(step, "passed_on", agent=USER, origin=reuse.fingerprint(step))
    question, deadline = _question(turn, step), turn.now + policy.timeout_seconds(turn.state, step)
    turn.record(step, "requested", State.REQUESTED, lane=None)
    turn.record(step, "asked", State.BLOCKED, question=question, reason="waits for a person", wake_at=deadline)
    if team.policy.notify:
        text = f"Run {step.run_id} waits at {step.id}: {shorten(question['text'], MAX_NOTICE_CHARS)}"
        about = {"project": turn.state.project, "run_id": step.run_id, "step_id": step.id, "deadline": deadline}
        turn.notices.append({**about, "question": question | {"text": text}, "form": step.form})


def _question(turn: Turn, step: Step) -> Question:
    question = _in_words(turn, step)
    if changes := shown(step).get("changes") if step.role in OWN_ROLES else heads.parts_of(step.heads):
        question["changes"] = changes
        is_approval = step.role not in OWN_ROLES and not step.form
        if is_approval and (branches := named_branches(turn.state.graph(step))):
            question["text"] += f"\nTo approve also lets the plan merge these changes into {', '.join(branches)}."
    return question


def named_branches(graph: Graph) -> list[str]:
    """Those that the plan merges into, as far as they are known before it does."""
    given = {node.spec.into for node in graph.nodes.values()}
    return sorted(name for name in given if name and not OPENING.search(name))


def _in_words(turn: Turn, step: Step) -> Question:
    given = step.input or NULL
    subject = digest([value_hash(given), step.input_files, step.form, *(head["id"] for head in step.heads)])
    if step.role in OWN_ROLES:
        own = shown(step)
        return Question(text=own["text"], options=own["options"], subject=own.get("subject", subject))
    if step.role == "check" and (checked := turn.state.step(step.run_id, step.parent or "")).part == "plan":
        lines = [f"- {encode(each).decode()}" for each in cast(Inline, checked.output)["data"]["steps"]]
        text = "\n".join(["Run this plan? To deny it sends your remark to the organizer.", *lines])
        return Question(text=text, options=["approve", "deny"], subject=subject)
    text = ("Fill in the form." if step.form else "Approve?") if given == NULL else shown_text(given)
    lead = f"Does the output of {step.parent} pass? " if step.role == "check" else ""
    return Question(text=lead + text, options=[] if step.form else ["approve", "deny"], subject=subject)
