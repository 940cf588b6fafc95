"""A question as a person sees it, with the command that answers it."""

import shlex

from waybill.core.graph import Graph
from waybill.core.questions import OWN_ROLES, shown
from waybill.core.state import Step
from waybill.operations.results import OpenQuestion

HELPER_ROLES = ("check", "pin", "publish", *OWN_ROLES)  # shown on their parents
SHOWN_HASH_CHARS = 12


def question_of(project: str, graph: Graph, step: Step) -> OpenQuestion:
    """For a helper it names the parent, since an answer to that reaches it."""
    assert step.question is not None and step.wake_at is not None
    step_id = step.parent if step.role in HELPER_ROLES and step.parent else step.id
    if step.role == "budget":
        command = raise_command(step.run_id, step.parent or "", shown(step)["unit"])
    else:
        words = _form_words(step) if step.form else step.question["options"][0].split()
        verb, words = ("approve", []) if words == ["approve"] else ("answer", words)
        command = bound_command(verb, step.run_id, step_id, step.question["subject"], *words)
    if project != "default":  # which may have a run of the same id, with the same question
        command = f"waybill --project {project}{command.removeprefix('waybill')}"
    node = graph.nodes.get(step.node)  # gone if a new plan version is about to supersede it
    is_skipped = node and node.spec.fallback == "skip" and step.role not in ("budget", "check")
    return OpenQuestion(
        step_id=step_id,
        kind=step.role if step.role in HELPER_ROLES else "form" if step.form else "approval",
        command=command,
        form=step.form,
        expires_at=step.wake_at,
        fallback="defaults" if step.form and step.use_defaults else "skip" if is_skipped else "fail",
        **step.question,
    )


def bound_command(verb: str, run_id: str, step_id: str, subject: str, *words: str) -> str:
    return shlex.join(["waybill", verb, run_id, step_id, *words, "--shown", subject[:SHOWN_HASH_CHARS]])


def raise_command(run_id: str, step_id: str, unit: str) -> str:
    return shlex.join(["waybill", "budget", run_id, *(["--step", step_id] if step_id else []), f"{unit}=LIMIT"])


def _form_words(step: Step) -> list[str]:
    return [f"{name}=VALUE" for name in step.form or ()]
