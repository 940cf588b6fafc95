"""A new plan version: what it does not touch goes on, and the rest is superseded and starts again."""

from collections.abc import Callable
from typing import Any

from waybill.contracts.errors import Conflict, NotFound, Refused
from waybill.contracts.receipt import State
from waybill.contracts.team import USER
from waybill.core import endings, exhaustion, groups, revision, stopping
from waybill.core.commands import Replan
from waybill.core.runs import root_budget, root_of
from waybill.core.state import Run, Step, task_id
from waybill.core.turn import Turn


def replan(turn: Turn, command: Replan, *, by: str = USER) -> None:
    state, root = turn.state, root_of(turn, command.run_id)
    run, old, new = state.runs[root.run_id], state.graph(root), command.graph
    steps = {step.id: step for step in state.several(run.id, old.root.children | new.root.children)}
    exhaustion.open_question(turn, root)
    check_replan(command, run, root, lambda step_id: state.find(task_id(run.id, step_id)))
    change = revision.compare(old, new, root, steps, command.inputs, command.redo, tries_again=command.tries_again)
    if change.concerns and not command.confirmed:
        raise Refused(
            "this changes the run's goal or permissions, and needs confirming:\n- " + "\n- ".join(change.concerns)
        )
    if (
        new.hash == old.hash
        and root.inputs == command.inputs
        and not root.closed
        and set(change.fates.values()) == {"kept"}
    ):
        return

    _begin_version(turn, root, command, by)
    if root_budget(new) != root_budget(old):
        exhaustion.set_limits(turn, root, root_budget(new))
    finished = {name: steps[name] for name, fate in change.fates.items() if fate == "kept" and steps[name].closed}
    for name, fate in change.fates.items():
        step = steps.get(name)
        if fate == "removed":
            if step:
                stopping.retire(turn, step, renew=False)
            continue
        node = new.root.children[name]
        waiting_on = sum(need not in finished for need in node.needs)
        if step and fate == "kept":
            if step.waiting_on and not step.closed and step.waiting_on != waiting_on:
                turn.record(step, "released", waiting_on=waiting_on)
                turn.advance(step)
            continue
        fresh_after = max(
            (endings.staleness(node, finished[need]) for need in node.needs if need in finished), default=0
        )
        if step is None or (step.closed and step.state == State.SUPERSEDED):
            groups.create_member(turn, root, node, waiting_on=waiting_on, fresh_after=fresh_after)
        else:
            stopping.retire(turn, step, renew=True, waiting_on=waiting_on, fresh_after=fresh_after)
    turn.advance(root)


def check_replan(command: Replan, run: Run, root: Step, find: Callable[[str], Step | None]) -> None:
    version = run.version
    if command.version != version:
        raise Conflict(f"run {root.run_id!r} is at plan version {version}, not {command.version}; look at it again")
    if root.stopping is not None:
        raise Conflict(f"run {root.run_id!r} is stopping; wait until it has ended")
    if command.redo is not None:
        step, holder = find(command.redo), find(revision.top_level(command.redo))
        if step is None or holder is None or step.role not in ("step", "item", "delegate") or _is_gone(step):
            raise NotFound(f"run {root.run_id!r} has no step {command.redo!r} that could run again")
        if holder is not step and not holder.closed:
            raise Conflict(f"{holder.id} is still open, and its other work would be lost; answer it, or wait for it")


def _is_gone(step: Step) -> bool:
    return step.closed and step.state == State.SUPERSEDED


def _begin_version(turn: Turn, root: Step, command: Replan, by: str) -> None:
    run, graph = turn.state.runs[root.run_id], command.graph
    version = run.version + 1
    forced = run.forced | dict.fromkeys(filter(None, (command.redo, *root.to_redo)), version)
    changes: dict[str, Any] = endings.clear_waits(root) | {"inputs": command.inputs}
    changes |= {"output": None, "files": {}, "error": None, "stopped_by": None}
    if command.tries_again:
        changes["to_redo"] = []
    if root.compensated:
        changes |= {"compensated": 0, "compensation_floor": run.compensations}
    if root.closed:
        turn.record(root, "reopened", State.SUPERSEDED, closed=False, budget_question=None)
    if root.state != State.WORKING:
        turn.record(root, "reopened", State.PENDING)
    turn.state.graphs[graph.hash] = turn.changes.graphs[graph.hash] = graph
    about = {"name": graph.plan.name, "plan_hash": graph.hash, "version": version, "forced": forced}
    turn.record(root, "replanned", by=by, facts={"run": about, "plan": graph.data}, **changes)
