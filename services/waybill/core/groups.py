"""Steps that only hold others: the run, a for_each, and each item of a for_each over `steps`."""

from collections.abc import Callable
from typing import Any, NamedTuple

from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_ITEMS, PAGE_STEPS
from waybill.contracts.receipt import State
from waybill.contracts.values import Files, Value, Values, digest
from waybill.core import briefing, budgets, endings, forms, heads
from waybill.core.computing import compute
from waybill.core.encoding import encode, shorten
from waybill.core.graph import Node
from waybill.core.scope import NULL, is_group, member_id, scope_of
from waybill.core.state import Step
from waybill.core.turn import Turn


class Items(NamedTuple):
    total: int
    pages: list[Value]  # each a list of values


def open_group(turn: Turn, group: Step) -> None:
    if group.opened:  # it is being tried again, and has its steps
        turn.record(group, "opened", State.WORKING)
    else:
        nodes = turn.state.node(group).children
        _load_earlier(turn, group, [member_id(group, name) for name in nodes])
        turn.record(group, "opened", State.WORKING, opened=1, members=list(nodes) if group.role == "item" else [])
        for node in nodes.values():
            create_member(turn, group, node, waiting_on=len(node.needs))
    turn.advance(group)


def _load_earlier(turn: Turn, parent: Step, step_ids: list[str]) -> None:
    """A superseded step of the same id passes its history on."""
    if turn.state.runs[parent.run_id].version > 1:
        turn.state.several(parent.run_id, step_ids)


def create_member(turn: Turn, group: Step, node: Node, **changes: Any) -> None:
    spec = node.spec
    changes |= {"budget": budgets.limits_of(spec.budget, spec.max_parallel)} | ({} if node.for_each else _doer(node))
    _create(turn, group, member_id(group, node.id), {"node": node.key} | {k: v for k, v in changes.items() if v})


def _create(turn: Turn, parent: Step, step_id: str, changes: dict[str, Any]) -> None:
    if version := turn.state.runs[parent.run_id].forced.get(step_id):
        changes["fresh_after"] = max(version, changes.get("fresh_after", 0))
    turn.advance(turn.create(parent, step_id, **changes))


def _doer(node: Node) -> dict[str, Any]:
    spec = node.spec
    doer: dict[str, Any] = {"agent": spec.agent} if spec.repeatable else {"agent": spec.agent, "unsafe": True}
    if spec.part:
        doer["part"] = spec.part.kind
    if spec.role:
        doer["role_hash"] = digest(spec.role)[:16]
    if spec.form:
        doer |= {"form": forms.as_data(spec.form), "use_defaults": spec.fallback == "defaults"}
    return doer


def split(items: Any, values: Values) -> Items:
    if not isinstance(items, list):
        hint = "; give the agent `output: json`" if isinstance(items, str) else ""
        raise StepError(f"`for_each` needs a list, and got {shorten(encode(items).decode(), 80)}{hint}")
    if len(items) > MAX_ITEMS:
        raise StepError(f"`for_each` got {len(items)} items; the limit is {MAX_ITEMS}")
    several = len(items) > PAGE_STEPS  # then the pages stay out of the step's row
    if several:
        values.keep([], by_reference=True)  # leaves the transaction before any work is done
    pages = (items[first : first + PAGE_STEPS] for first in range(0, len(items), PAGE_STEPS))
    return Items(
        len(items), [values.keep([values.keep(item) for item in page], by_reference=several) for page in pages]
    )


def fan_out(turn: Turn, step: Step, items: Items) -> None:
    turn.record(step, "split", State.WORKING, item_count=items.total, pages=items.pages)
    turn.advance(step)


def item_ids(step: Step, page: int) -> list[str]:
    return [f"{step.id}[{index}]" for index in range(page * PAGE_STEPS, min((page + 1) * PAGE_STEPS, step.item_count))]


def go_on(turn: Turn, step: Step) -> None:
    """Each call opens or joins at most one page."""
    if step.pages:
        _open_page(turn, step)
    elif step.open_children:
        return
    elif is_group(turn.state, step):
        _finish_group(turn, step)
    else:
        _join_page(turn, step)


def _open_page(turn: Turn, step: Step) -> None:
    number, page = step.opened, step.pages[step.opened]
    ids = item_ids(step, number)
    _load_earlier(turn, step, ids)
    items: list[Value] = compute(turn, step, f"page {number}", lambda values: values.load(page))
    node = turn.state.node(step)
    common = {"role": "item", "node": node.key, **_doer(node)}
    if node.spec.item_budget:
        common["budget"] = budgets.limits_of(node.spec.item_budget)
    for index, (item_id, item) in enumerate(zip(ids, items, strict=True), number * PAGE_STEPS):
        _create(turn, step, item_id, {"item": item, "index": index, **common})
    if number + 1 < len(step.pages):
        turn.record(step, "opened", opened=number + 1, wake_at=turn.now)
    else:
        turn.record(step, "opened", opened=number + 1, pages=[])


def _join_page(turn: Turn, step: Step) -> None:
    number, earlier = len(step.parts), step.parts
    items = turn.state.several(step.run_id, item_ids(step, number))
    outputs = [item.output or NULL for item in items]
    is_last = number + 1 >= step.opened

    def work(values: Values) -> Value:
        before = [output for part in earlier for output in values.load(part)] if is_last else []
        return values.keep([*before, *map(values.load, outputs)], by_reference=not is_last)

    joined = compute(turn, step, f"join {number}", work)
    unverified = step.unverified_items + sum(item.state != State.VERIFIED for item in items)
    files = step.files | {f"{item.index}/{name}": file for item in items for name, file in item.files.items()}
    changes: dict[str, Any] = {"unverified_items": unverified}
    if turn.state.graph(step).root.repos:
        changes["heads"] = heads.after(items, step.heads)
    if is_last:
        _done(turn, step, joined, files, parts=[], **changes)
    else:
        turn.record(step, "joined", parts=[*earlier, joined], files=files, wake_at=turn.now, **changes)


def _finish_group(turn: Turn, group: Step) -> None:
    state = turn.state
    if group.role == "run" and state.graph(group).plan.ask:
        _done(turn, group, *briefing.last_word(state, group))
        return
    template = state.graph(group).output if group.role == "run" else None
    last = state.step(group.run_id, member_id(group, next(reversed(state.node(group).children))))
    output = last.output or NULL
    if template:
        scope = scope_of(state, group, [template])
        work: Callable[[Values], Value] = lambda values: scope.value(template, values)  # noqa: E731
        output = compute(turn, group, "output", work)
    changes = {}
    if group.role == "item" and state.graph(group).root.repos:
        members = state.several(group.run_id, [member_id(group, name) for name in group.members])
        changes["heads"] = heads.after(members, [])
    _done(turn, group, output, last.files, **changes)


def _done(turn: Turn, step: Step, output: Value, files: Files, **changes: Any) -> None:
    if files:
        changes["files"] = files
    endings.done(turn, step, output=output, **changes)
