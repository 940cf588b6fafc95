"""A merge step. Its attempt makes the merged commit, its checks run on that, and a last child moves the branch.

A conflict, or a check that fails on the merged tree, goes back to the author as a child step.
"""

from collections.abc import Sequence
from typing import Any, cast

from waybill.contracts.commits import Commit
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_REMERGES
from waybill.contracts.plan import Check
from waybill.contracts.receipt import State
from waybill.contracts.team import MERGE, USER
from waybill.contracts.values import Value
from waybill.core import endings, failure, heads, reuse
from waybill.core.branches import branch_fault, own_branch
from waybill.core.policy import is_planned
from waybill.core.scope import NULL, named_steps
from waybill.core.slice import Slice
from waybill.core.state import Head, Merged, Returned, Step
from waybill.core.turn import Turn


def sources(state: Slice, step: Step) -> list[Head]:
    """The commits that its `from` has made and nobody has merged."""
    spec = state.node(step).spec
    finished = [it for it in named_steps(state, step, spec.merged_steps) if it.state in (State.DONE, State.VERIFIED)]
    found = [head for head in heads.after(finished, []) if head["parts"] and spec.repo in (None, head["repo"])]
    return heads.with_approvals(found, step.heads)


def bind(step: Step, source: Head, into: Any) -> dict[str, Any]:
    if why := branch_fault(into):
        raise StepError(f"`into`: {why}")
    if unverified := [part["step"] for part in source["parts"] if not part["verified"]]:
        raise StepError(f"only VERIFIED commits are merged, and that of {', '.join(unverified)} is not")
    return {"repo": source["repo"], "into": into, **_about(step, source, into)}


def _about(step: Step, source: Head, into: str | None) -> dict[str, Any]:
    asked = {"do": "merge", "commit": source["id"], "into": into, "otherwise": own_branch(step.run_id)}
    about = {"step": source["parts"][-1]["step"], "parts": [part["commit"] for part in source["parts"]]}
    return {"merging": source, "input": {"data": asked | about}}


def author(state: Slice, step: Step) -> Step:
    """For a merge or a rework: the plan's step that made the commit. Its input, output and checks apply."""
    while step.merging:
        step = state.step(step.run_id, step.merging["parts"][-1]["step"])
    return step


def checks(state: Slice, step: Step) -> list[Check]:
    """Those of the author that look at the tree, unless it is the very commit that they passed; or the step's own."""
    assert step.merging and step.change
    own = state.node(step).spec.accept
    if any(check.agent not in (None, USER) for check in own) or step.change["id"] == step.merging["id"]:
        return own
    authors = [author(state, it) for it in state.several(step.run_id, [part["step"] for part in step.merging["parts"]])]
    agents = dict.fromkeys(check.agent for it in authors for check in state.node(it).spec.accept)
    return [*(Check(agent=agent) for agent in agents if agent not in (None, USER)), *own]


def _result(step: Step) -> dict[str, Any]:
    data = dict(step.output or {}).get("data")
    if not isinstance(data, dict):
        raise StepError("the merge agent gave no result")
    return data


def conflicts(step: Step) -> list[str]:
    if step.change is None:
        raise StepError("the merge agent gave no commit")
    return [str(conflict) for conflict in _result(step).get("conflicts", ())]


def publish(turn: Turn, step: Step) -> None:
    """Once the checks have passed."""
    assert step.repo and step.change and all(item["passed"] for item in step.evidence)
    result, root = _result(step), turn.state.step(step.run_id, "")
    if step.awaits is None:
        asked = {"data": {"do": "publish", "branch": result["branch"], "onto": result.get("onto")}}
        view = heads.view_of(step, step.change)
        turn.await_helper(step, "publishing", {"role": "publish", "agent": MERGE, "input": asked, **view})
        return
    child = turn.state.step(step.run_id, step.awaits)
    if child.state != State.DONE:
        raise StepError(f"the branch {result['branch']} was not moved: {child.error or child.state}")
    if not _result(child).get("published"):
        _count_another_try(step, f"the branch {result['branch']} moved while the merge was being checked")
        _again(turn, step, "outdated", facts={"why": "the branch has moved"}, remerges=step.remerges + 1)
        return
    moved = Merged(repo=step.repo, branch=result["branch"], commit=step.change["id"])
    others = [it for it in root.merged if (it["repo"], it["branch"]) != (moved["repo"], moved["branch"])]
    turn.record(root, "merged", facts={"by": step.id}, merged=[*others, moved])
    endings.close(turn, step, State.VERIFIED)


def _count_another_try(step: Step, why: str) -> None:
    if step.remerges >= MAX_REMERGES * (step.decisions + 1):
        raise StepError(f"{why}, after {step.remerges} earlier tries")


def _again(turn: Turn, step: Step, kind: str, **changes: Any) -> None:
    failure.requeue(turn, step, kind, evidence=[], output=None, change=None, charged=0, **changes)


def read_makers(state: Slice, step: Step) -> tuple[list[Step], Step]:
    """Before a failed check is recorded too: a rule that is run again for want of rows would take it as accepted."""
    assert step.merging
    return state.several(step.run_id, [part["step"] for part in step.merging["parts"]]), author(state, step)


def send_back(turn: Turn, step: Step, error: str) -> None:
    """The author gets the branch's tip with its own commit merged in, conflicts and all."""
    assert step.merging and step.change and step.repo
    _count_another_try(step, error)
    makers, first = read_makers(turn.state, step)
    tip = Commit(id=step.change["base"], bundle=step.change["bundle"])
    lead = f"Other work reached {_result(step)['branch']} first. Your change is merged with it in your worktree, but"
    findings = [{**finding, "problem": f"{lead} {finding['problem']}"} for finding in step.evidence[-1]["findings"]]
    previous: Value = makers[-1].output or NULL
    turn.record(step, "conflicted", error=error, remerges=step.remerges + 1)
    failure.block_on(
        turn,
        step,
        f"waits for {first.agent} to mend its change",
        role="rework",
        node=first.node,
        agent=first.agent,
        input=first.input,
        input_files=first.input_files,
        keys=first.keys,
        unsafe=first.unsafe,
        repo=step.repo,
        writes=list(dict.fromkeys(pattern for maker in makers for pattern in maker.writes)),
        heads=[heads.bare(step.repo, tip)],
        merging=step.merging,
        review=cast(Returned, {"round": 1, "findings": findings, "previous": previous, "subject": ""}),
    )


def after_rework(turn: Turn, step: Step, rework: Step) -> None:
    if rework.state != State.VERIFIED:
        failure.fail(turn, step, f"{step.error}. {rework.agent} did not mend it: {rework.error or rework.state}")
        return
    (source,) = heads.handed_on(rework)
    _again(turn, step, "mended", origin=reuse.fingerprint(step), error=None, **_about(step, source, step.into))


def has_unmerged(steps: Sequence[Step]) -> bool:
    """Whether one of a run's commits is on no branch."""
    merges = {step.id for step in steps if step.into and step.state == State.VERIFIED}
    taken = (step.merging for step in steps if step.merging and merges & {step.id, step.parent})
    merged = {part["commit"] for part in heads.parts_of(taken)}
    return any(step.change["id"] not in merged for step in steps if step.change and step.writes and is_planned(step))
