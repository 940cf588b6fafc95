"""A failed check sends the step back with its findings, for as long as that may help."""

from waybill.contracts.receipt import Finding
from waybill.contracts.team import USER
from waybill.core import failure, merging
from waybill.core.lifecycle import subject
from waybill.core.scope import NULL
from waybill.core.state import Returned, Step
from waybill.core.turn import Turn


def on_failed_check(turn: Turn, step: Step, *, has_verdict: bool) -> None:
    """Another round cannot mend a checker that broke or stayed silent."""
    verdict, most = step.evidence[-1], turn.state.node(step).spec.max_rounds if has_verdict else 1
    problems = "; ".join(finding["problem"] for finding in verdict["findings"]) or "it gave no reason"
    error = f"check failed ({verdict['check']}): {problems}"
    if step.into and has_verdict and verdict["by"] != USER:
        merging.send_back(turn, step, error)
        return
    rounds = step.review["round"] if step.review else 1
    if has_verdict and step.review and step.review["subject"] == verdict["subject"]:
        error += f" (round {rounds} changed nothing)"
    elif rounds < most:
        failure.requeue(turn, step, "sent_back", review=next_round(step, []), evidence=[], output=None, charged=0)
        return
    elif most > 1:
        error += f" (round {rounds} of {most})"
    failure.fail(turn, step, error, decided=verdict["by"] == USER and most == 1)


def next_round(step: Step, advice: list[Finding]) -> Returned:
    returned = Returned(
        round=step.review["round"] + 1 if step.review else 2,
        findings=[*advice, *(finding for item in reversed(step.evidence) for finding in item["findings"])],
        previous=step.output or NULL,
        subject=subject(step),
    )
    if step.files:
        returned["files"] = step.files
    return returned
