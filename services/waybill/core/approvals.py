"""A person allows a risky step before it is sent. The approval is bound to the hash of what was shown."""

from waybill.contracts.receipt import State
from waybill.contracts.team import USER, Team
from waybill.contracts.values import digest, value_hash
from waybill.core import failure, heads, questions
from waybill.core.branches import own_branch
from waybill.core.scope import NULL
from waybill.core.state import Part, Step
from waybill.core.turn import Turn


def ask_if_risky(turn: Turn, team: Team, step: Step) -> bool:
    """Whether the step now waits. The agent's capabilities count, since a plan could leave out its `requires`."""
    spec = team.agents[step.agent or ""]
    risks = [name for name in spec.capabilities if name in team.policy.approve]
    if not risks or step.role in ("compensation", "pin", "publish"):
        return False
    if step.into:
        return _ask_about_merge(turn, step)
    changes = heads.parts_of(step.heads) if step.repo else []
    commits = [part["commit"] for part in changes]
    subject = digest(
        [step.agent, spec.revision, value_hash(step.input or NULL), step.input_files, step.review, *commits]
    )
    if step.approved == subject:
        return False
    files = f"\nFiles: {', '.join(step.input_files)}" if step.input_files else ""
    again = f" again, in round {step.review['round']}" if step.review else ""
    lead = f"Step {step.id} is about to run{again}. Its agent, {step.agent}, can {', '.join(risks)}."
    _ask(turn, step, f"{lead}{files}\nInput: {questions.shown_text(step.input)}", subject, changes)
    return True


def _ask_about_merge(turn: Turn, step: Step) -> bool:
    """It is bound to the diffs and not to the branch's tip, so it stands while they merge cleanly and pass."""
    assert step.merging
    changes = step.merging["parts"]
    subject = digest([step.repo, step.into, [part["diff"] for part in changes]])
    # The plan words an earlier question, so its answer covers only the branches that the runtime named there.
    was_named = step.into in (own_branch(step.run_id), *questions.named_branches(turn.state.graph(step)))
    if step.approved == subject or (was_named and all(part["approved"] for part in changes)):
        return False
    _ask(turn, step, f"Merge into {step.into} of {step.repo}?", subject, changes)
    return True


def _ask(turn: Turn, step: Step, text: str, subject: str, changes: list[Part]) -> None:
    shown = {"text": text, "options": ["approve", "deny"], "subject": subject} | (
        {"changes": changes} if changes else {}
    )
    failure.block_on(turn, step, "waits for approval", role="approval", agent=USER, input={"data": shown})


def carry_out(turn: Turn, step: Step, approval: Step) -> None:
    if approval.state == State.DONE:
        failure.requeue(turn, step, "approved", approved=questions.shown(approval)["subject"])
    elif approval.state == State.SKIPPED:
        failure.skip(turn, step, approval.error)
    else:
        failure.fail(turn, step, f"not approved: {approval.error}", decided=True)
