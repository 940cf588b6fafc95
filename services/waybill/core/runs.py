"""Commands about a whole run."""

from waybill.contracts.envelope import ORCHESTRATOR
from waybill.contracts.errors import Conflict, NotFound
from waybill.contracts.receipt import State
from waybill.contracts.team import USER
from waybill.contracts.values import value_hash
from waybill.core import budgets, endings, failure, progress, stopping
from waybill.core.backlog import priority_of
from waybill.core.commands import Adopt, Cancel, Submit
from waybill.core.graph import Graph
from waybill.core.slice import Missing, Need
from waybill.core.state import Step, task_id
from waybill.core.turn import Turn


def submit(turn: Turn, command: Submit) -> None:
    graph, run_id = command.graph, command.run_id
    if root := turn.state.find(task_id(run_id)):
        _check_same(turn, root, command)
        return
    turn.state.graphs[graph.hash] = turn.changes.graphs[graph.hash] = graph
    run = {"name": graph.plan.name, "plan_hash": graph.hash, "driver": command.driver, "team_file": command.team_file}
    changes = {"role": "run", "inputs": command.inputs, "budget": root_budget(graph)}
    facts = {"run": run | {"scheduled": command.scheduled}, "plan": graph.data}
    turn.advance(turn.write(run_id, "", "submitted", State.PENDING, turn.asker or ORCHESTRATOR, None, changes, facts))


def root_budget(graph: Graph) -> dict[str, float]:
    return budgets.limits_of(graph.plan.budget, 1 if graph.plan.serial else None)


def _check_same(turn: Turn, root: Step, command: Submit) -> None:
    if turn.state.runs[root.run_id].plan_hash != command.graph.hash:
        difference = "another plan"
    elif other := [
        name for name, value in command.inputs.items() if value_hash(value) != value_hash(root.inputs[name])
    ]:
        difference = f"other inputs ({', '.join(other)})"
    else:
        return
    raise Conflict(f"run {root.run_id!r} exists with {difference}. Give a new --id, or change it with `waybill replan`")


def root_of(turn: Turn, run_id: str) -> Step:
    root = turn.state.find(task_id(run_id))
    if root is None:
        raise NotFound(f"there is no run {run_id!r}")
    return root


def cancel(turn: Turn, command: Cancel) -> None:
    root = root_of(turn, command.run_id)
    if root.closed and root.state != State.CANCELLED:
        raise Conflict(f"run {root.run_id!r} has already ended as {turn.state.runs[root.run_id].state}")
    if not root.closed and root.stopping != State.CANCELLED:
        endings.stop(turn, root, State.CANCELLED, by=USER)


def active_steps(turn: Turn, run_id: str) -> list[Step]:
    """Mailed, owned, holding or on a timer. The list is not kept up to date, so each call reads it again."""
    if run_id not in turn.state.active:
        raise Missing(Need("active", run_id))
    steps = turn.state.several(run_id, turn.state.active[run_id])
    del turn.state.active[run_id]
    return steps


def adopt(turn: Turn, command: Adopt) -> None:
    """The earlier driver is dead, and with it its mailboxes and agents: so nothing waits for a lease."""
    root, state = root_of(turn, command.run_id), turn.state
    if state.runs[root.run_id].driver != command.previous:
        raise Conflict(f"run {root.run_id!r} has just been taken over by another process")
    if root.closed:
        return
    steps = active_steps(turn, root.run_id)
    team_file = command.team_file or state.runs[root.run_id].team_file
    turn.record(root, "adopted", facts={"run": {"driver": command.driver, "team_file": team_file}})
    for step in steps:
        if step.lane == "mailed" and command.previous != state.driver:  # it is about to be counted out
            state.backlogs[step.waits_in].mailed[priority_of(step.rank)] += 1
        if stopping.is_overtaken(turn, step):
            continue
        if step.lane == "owned":
            # Its usage will never arrive, so it is charged all that it had reserved.
            facts = {"usage": step.allowance} if step.allowance else None
            turn.record(step, "interrupted", facts=facts, lane=None, charged=step.charged - 1, holds={})
            failure.retry(turn, step, "the process that ran it ended", cut_short=True)
        elif step.lane == "mailed":
            failure.requeue(turn, step, "withdrawn", holds={})
        else:
            if step.holds:  # kept while it waited for another, or for its checks
                turn.record(step, "held", holds={})
            if step.computing:
                progress.wake(turn, step)
    turn.spoils_cache = True  # the run's queued steps are now another driver's
