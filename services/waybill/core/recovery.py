"""What a sweep finds: lost workers, lost requests, and attempts that should have stopped."""

from waybill.contracts.receipt import State
from waybill.core import claims, dispatch, endings, failure, mail, stopping
from waybill.core.events import Overdue, Stray
from waybill.core.turn import Turn


def on_overdue(turn: Turn, event: Overdue) -> None:
    step = turn.state.find(event.task_id)
    if step is None or step.dispatch != event.dispatch or (step.lane and stopping.is_overtaken(turn, step)):
        return
    if step.lane == "mailed":
        if not claims.still_stands(turn, step):
            return
        if event.finding == "unclaimed":
            mail.send_request(turn, step)
        elif event.finding == "unserved":
            dispatch.fail_unaccepted(turn, step, f"no worker has served agent {step.agent!r} for seven days")
    elif step.lane == "owned":
        if event.finding == "lost":
            endings.take_back(turn, step, "lease_expired", losses=step.losses + 1)
            failure.retry(turn, step, f"worker {step.owner} was lost", cut_short=True)
        elif event.finding == "timed_out":
            endings.take_back(turn, step, "timed_out")
            error = f"timed out after {step.timeout_seconds:g} s, and no usable report came from its worker"
            failure.retry(turn, step, error, cut_short=True)
        elif event.finding == "unclaimed" and step.state == State.REQUESTED:
            mail.send_request(turn, step)  # a worker that never got it has no ticket left, and hands it back


def on_stray(turn: Turn, event: Stray) -> None:
    step = turn.state.find(event.task_id)
    is_open = step is not None and step.dispatch == event.dispatch and step.lane in ("mailed", "owned")
    if not is_open:
        mail.revoke(turn, event.task_id, event.dispatch, event.agent, event.worker, unwanted=mail.is_unwanted(step))
