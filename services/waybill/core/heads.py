"""The commits that a step stands on, and those that it hands on to its successors."""

from collections.abc import Iterable
from typing import Any

from waybill.contracts.commits import Change, Commit
from waybill.contracts.envelope import Checkout
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_HEADS
from waybill.contracts.receipt import State
from waybill.contracts.team import USER
from waybill.core.scope import member_id
from waybill.core.slice import Slice
from waybill.core.state import Head, Part, Step


def incoming(state: Slice, step: Step) -> list[Head]:
    parent = state.step(step.run_id, step.parent or "")
    needs = state.node(step).needs if step.role == "step" else ()
    return after(state.several(step.run_id, [member_id(parent, name) for name in needs]), parent.heads)


def after(steps: Iterable[Step], earlier: list[Head]) -> list[Head]:
    """Each commit once, and none that another is built on."""
    heads = [*earlier, *(head for step in steps for head in handed_on(step))]
    built_on = {part["commit"] for head in heads for part in head["parts"][:-1]}
    kept = {(head["repo"], head["id"]): head for head in heads if head["id"] not in built_on}
    if len(kept) > MAX_HEADS:
        raise StepError(f"it follows {len(kept)} separate commits, and the limit is {MAX_HEADS}; merge each item's own")
    return with_approvals(list(kept.values()), heads)


def with_approvals(heads: list[Head], known: list[Head]) -> list[Head]:
    return _approving(heads, {part["commit"] for head in known for part in head["parts"] if part["approved"]})


def _approving(heads: list[Head], commits: set[str]) -> list[Head]:
    return [
        {**head, "parts": [{**part, "approved": True} if part["commit"] in commits else part for part in head["parts"]]}
        for head in heads
    ]


def parts_of(heads: Iterable[Head]) -> list[Part]:
    return list({part["commit"]: part for head in heads for part in head["parts"]}.values())


def handed_on(step: Step) -> list[Head]:
    if step.state not in (State.DONE, State.VERIFIED):
        return step.heads
    if step.agent == USER and not step.form:  # its question showed these diffs
        return _approving(step.heads, {part["commit"] for part in parts_of(step.heads)})
    if step.change is None or step.repo is None:
        return step.heads
    if step.into:
        return [*step.heads, bare(step.repo, step.change)]
    own = [head for head in step.heads if head["repo"] == step.repo]
    head = bare(step.repo, step.change)
    head["parts"] = [*parts_of(own), part_of(step, step.change)]
    return [*(head for head in step.heads if head not in own), head]


def bare(repo: str, commit: Commit) -> Head:
    return Head(repo=repo, id=commit["id"], bundle=commit["bundle"], parts=[])


def part_of(step: Step, change: Change) -> Part:
    return Part(
        step=step.id,
        commit=change["id"],
        diff=change["diff"],
        stat=change["stat"],
        verified=step.state == State.VERIFIED,
        approved=any(item["by"] == USER and item["passed"] for item in step.evidence),
    )


def view_of(step: Step, change: Change | None) -> dict[str, Any]:
    """The fields of a child that sees exactly what the step has made."""
    if step.repo is None:
        return {}
    if change is None:
        return {"repo": step.repo, "heads": step.heads}
    return {"repo": step.repo, "heads": [{**bare(step.repo, change), "parts": [part_of(step, change)]}]}


def checkout(state: Slice, step: Step) -> Checkout | None:
    if step.repo is None:
        return None
    starts = [] if step.into else [head for head in step.heads if head["repo"] == step.repo]
    pin = state.step(step.run_id, "").pins[step.repo]
    return Checkout(
        name=step.repo,
        commit=pin["commit"],
        branch=pin.get("branch"),
        starts=[Commit(id=head["id"], bundle=head["bundle"]) for head in starts],
        resolve=Commit(id=step.merging["id"], bundle=step.merging["bundle"]) if step.merging else None,
        draft=step.change if step.writes else None,
        writes=step.writes,
        title=state.node(step).spec.title if step.role in ("step", "item") else None,
    )
