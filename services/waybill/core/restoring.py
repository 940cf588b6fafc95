"""A run that was open in a backup. It may have gone on afterwards, to any point, and the ledger has lost that."""

from waybill.core import endings, failure, progress, runs, stopping
from waybill.core.commands import Restore
from waybill.core.turn import Turn


def restore(turn: Turn, command: Restore) -> None:
    """The project's counter has jumped already, so `mark` parts what was known before from what is learnt after."""
    root, state = runs.root_of(turn, command.run_id), turn.state
    if root.closed:
        return
    steps = runs.active_steps(turn, root.run_id)
    mark = state.next_number()
    turn.record(root, "restored", facts={"run": {"restored": mark} | ({} if command.complete else {"gap": mark})})
    for step in steps:
        if stopping.is_overtaken(turn, step):
            continue
        if step.lane == "owned":
            # If it is not safe to repeat, a person is asked now, and need not be asked again.
            asked = state.runs[step.run_id].gap if step.unsafe else 0
            endings.take_back(turn, step, "interrupted", charged=step.charged - 1, asked_about_gap=asked)
            failure.retry(turn, step, "the ledger was restored from a backup", cut_short=True)
        elif step.lane == "mailed":
            failure.requeue(turn, step, "withdrawn")
        elif step.computing:
            progress.wake(turn, step)
    turn.spoils_cache = True
