"""A person allows a risky step before it is sent. The approval is bound to the hash of what was shown."""

from waybill.contracts.receipt import State
from waybill.contracts.team import USER, Team
from waybill.contracts.values import digest, value_hash
from waybill.core import failure, questions
from waybill.core.scope import NULL
from waybill.core.state import Step
from waybill.core.turn import Turn


def ask_if_risky(turn: Turn, team: Team, step: Step) -> bool:
    """Whether the step now waits. The agent's capabilities count, since a plan could leave out its `requires`."""
    spec = team.agents[step.agent or ""]
    risks = [name for name in spec.capabilities if name in team.policy.approve]
    if not risks or step.role == "compensation":
        return False
    subject = digest([step.agent, spec.revision, value_hash(step.input or NULL), step.input_files, step.review])
    if step.approved == subject:
        return False
    files = f"\nFiles: {', '.join(step.input_files)}" if step.input_files else ""
    again = f" again, in round {step.review['round']}" if step.review else ""
    lead = f"Step {step.id} is about to run{again}. Its agent, {step.agent}, can {', '.join(risks)}."
    shown = {
        "text": f"{lead}{files}\nInput: {questions.shown_text(step.input)}",
        "options": ["approve", "deny"],
        "subject": subject,
    }
    failure.block_on(turn, step, "waits for approval", role="approval", agent=USER, input={"data": shown})
    return True


def carry_out(turn: Turn, step: Step, approval: Step) -> None:
    if approval.state == State.DONE:
        failure.requeue(turn, step, "approved", approved=questions.shown(approval)["subject"])
    elif approval.state == State.SKIPPED:
        failure.skip(turn, step, approval.error)
    else:
        failure.fail(turn, step, f"not approved: {approval.error}", decided=True)
