"""Which of a step's artifacts an agent's output may have chosen. There, a made-up hash could become a file."""

from waybill.contracts.references import mentioned_in
from waybill.core import endings, failure, policy
from waybill.core.events import Unproven
from waybill.core.slice import Slice
from waybill.core.state import Step
from waybill.core.templates import Template
from waybill.core.turn import Turn


def unproven(state: Slice, step: Step) -> set[str]:
    """The step may read these only if its run has come by them in some other way."""
    if not policy.is_planned(step):
        return set()
    node, lineage = state.node(step), state.lineage(step)
    names = mentioned_in(step.input_files) if _reads_outputs(state, lineage, node.files) else set()
    if node.spec.input_from and _reads_outputs(state, lineage, node.input):
        names |= mentioned_in(step.input)
    return names and names - mentioned_in(list(lineage[-1].inputs.values()))


def on_unproven(turn: Turn, event: Unproven) -> None:
    """To withhold the artifact would not do: its worker could report success, and a checker be shown the input."""
    step = turn.state.find(event.task_id)
    if step is None or step.dispatch != event.dispatch or step.lane not in ("mailed", "owned"):
        return
    if step.lane == "owned":
        endings.take_back(turn, step, "revoked")
    else:
        turn.record(step, "withdrawn", lane=None)
    why = "which the run was not given, and which none of its steps wrote"
    failure.fail(turn, step, f"an agent's output chose artifact {event.sha256} for this step, {why}")


def _reads_outputs(state: Slice, lineage: list[Step], template: Template | None) -> bool:
    for path in template.reads if template else ():
        if path[0] == "item":
            at = next(at for at, holder in enumerate(lineage) if holder.role == "item")
            if _reads_outputs(state, lineage[at + 1 :], state.node(lineage[at]).for_each):
                return True
        elif path[0] not in ("inputs", "index", "run") and path[-1] not in ("files", "state"):
            return True
    return False
