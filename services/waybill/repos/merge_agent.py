"""The work of the built-in agent `merge`: it pins commits, merges them, and moves branches."""

import asyncio
from itertools import count
from typing import Any

from waybill.agents.base import Job, Succeeded
from waybill.artifacts.base import Artifacts
from waybill.contracts.calls import BeginEffect, EndEffect
from waybill.contracts.envelope import Checkout
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_FINDINGS
from waybill.contracts.team import MERGE
from waybill.repos.attempts import trailers
from waybill.repos.repository import Repository
from waybill.repos.workbench import Merge, Workbench

_BUSY_SECONDS = 0.2


async def merge(
    job: Job, asked: dict[str, Any], repository: Repository, bench: Workbench, store: Artifacts
) -> Succeeded:
    """Changes nothing in the repository."""
    checkout = job.request.body.repo
    assert checkout and checkout.resolve
    branch, onto, tip = await _target(repository, asked["into"], asked["otherwise"])
    is_new = tip is None
    tip = tip or await _starting_point(checkout, repository, bench)
    await repository.fetch(tip)
    await bench.receive(checkout.resolve, store)
    known = [tip, checkout.commit]
    unseen = await bench.beneath(asked["parts"], known)  # as after an earlier merge into another branch
    if unseen and not is_new:  # they may only be what the run's source has gained
        unseen = await bench.beneath(asked["parts"], [*known, await _starting_point(checkout, repository, bench)])
    if unseen:
        raise StepError(
            f"{asked['step']} builds on {len(unseen)} other commits that {branch} lacks, such as {unseen[0][:12]}, "
            "and this merge has not checked or shown them; merge it into the branch that they are on"
        )
    message = f"Merge {asked['step']} into {branch}\n\n{trailers(job.request)}"
    joined = await bench.join(tip, checkout.resolve["id"], message, MERGE)
    commit = tip if isinstance(joined, Merge) else joined
    output: dict[str, Any] = {"repo": repository.name, "branch": branch, "commit": commit, "onto": onto}
    if isinstance(joined, Merge):
        output["conflicts"] = joined.details[:MAX_FINDINGS]
    why = f", since {asked['into']} is checked out" if branch != asked["into"] else ""
    change = await bench.change(commit, tip, checkout.commit, store)
    return Succeeded({"data": output}, summary=f"{asked['step']} as {commit[:12]} on {branch}{why}", change=change)


async def _starting_point(checkout: Checkout, repository: Repository, bench: Workbench) -> str:
    """A new branch takes in what the run's source gained meanwhile, so that both are checked together and can land."""
    newest = await repository.tip(checkout.branch) if checkout.branch else None
    if newest is None or newest == checkout.commit:
        return checkout.commit
    await repository.fetch(newest)
    return newest if await bench.contains(newest, checkout.commit) else checkout.commit


async def _target(repository: Repository, branch: str, otherwise: str) -> tuple[str, str | None, str | None]:
    """The branch to move, where it is now, and the commit to merge into."""
    in_use, spares = await repository.checked_out(), (f"{otherwise}-{n}" if n > 1 else otherwise for n in count(1))
    onto = tip = await repository.tip(branch)
    while branch in in_use:
        onto = await repository.tip(branch := next(spares))
        tip = onto or tip
    return branch, onto, tip


async def publish(
    job: Job, asked: dict[str, Any], repository: Repository, bench: Workbench, store: Artifacts
) -> Succeeded:
    """The repository enforces the old commit, so a repeat or a stale attempt can move nothing twice."""
    checkout, branch = job.request.body.repo, asked["branch"]
    assert checkout
    (commit,) = checkout.starts
    await bench.receive(commit, store)
    key = f"merge {commit['id']} by {job.request.step_id}"[:256]
    while (answer := await job.call(BeginEffect(key=key, idempotent=True))).outcome == "busy":
        await asyncio.sleep(_BUSY_SECONDS)
    if answer.outcome == "refused":
        raise StepError(answer.error)
    published = answer.outcome == "recorded"
    if not published:
        published = await _move(repository, bench, branch, asked["onto"], commit["id"])
        moved = {"repo": repository.name, "branch": branch, "from": asked["onto"], "to": commit["id"]}
        await job.call(EndEffect(key=key, outcome="done" if published else "absent", value={"data": moved}))
    return Succeeded({"data": {"published": published}})


async def _move(repository: Repository, bench: Workbench, branch: str, old: str | None, new: str) -> bool:
    """False if the merge is out of date."""
    try:
        await repository.move(branch, old, new, bench.folder)
    except StepError:
        tip = await repository.tip(branch)
        if tip == old and branch not in await repository.checked_out():
            raise
        if tip is None:
            return False
        await repository.fetch(tip)
        return await bench.contains(tip, new)  # an earlier attempt may have got through
    return True
