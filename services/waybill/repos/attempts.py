"""An attempt in a repository, by an agent of any kind: a worktree before it, and a commit after it."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from waybill.agents.base import Agent, HandedOff, Job, Outcome, Succeeded, Unsuccessful
from waybill.agents.runner.editable import CHECKOUT_VARIABLE
from waybill.agents.runner.scratch import remove_folder
from waybill.contracts.calls import Call, CallAnswer, Delegate, SaveCheckpoint
from waybill.contracts.envelope import Checkout, Request
from waybill.contracts.limits import MAX_SUMMARY_CHARS
from waybill.core.encoding import shorten
from waybill.repos.worktree import Worktree

_SUBJECT_CHARS = 72
# These are single values, which a function meets again on its way from the start, making the same edits.
_CHECKPOINTS_WITHOUT_EDITS = ("once:", "meter:")
_ports_given: set[int] = set()


class OpenCheckout(Checkout):
    folder: str
    variables: dict[str, str]


class JobInWorktree:
    """A `Job`. The edits so far travel with its checkpoints and delegations, and come back with their answers."""

    def __init__(self, job: Job, request: Request, tree: Worktree | None) -> None:
        self.request = request
        self._job = job
        self._tree = tree

    def __getattr__(self, name: str) -> Any:
        return getattr(self._job, name)

    async def call(self, call: Call) -> CallAnswer:
        if (tree := self._tree) is None:
            return await self._job.call(call)
        is_state = isinstance(call, SaveCheckpoint) and not call.key.startswith(_CHECKPOINTS_WITHOUT_EDITS)
        if is_state or isinstance(call, Delegate):
            call = call.model_copy(update={"change": await tree.commit(commit_message(self.request, None))})
        answer = await self._job.call(call)
        if answer.change:
            await tree.restore(answer.change)
        for result in answer.results:
            if result.change:
                await tree.take_in(result.change)
        return answer


async def work_in(tree: Worktree, job: Job, agent: Agent, setup: Agent | None, team_folder: Path) -> Outcome:
    checkout = job.request.body.repo
    assert checkout
    with _temp_folder() as temp, _port() as port:
        variables = {"TMPDIR": temp, "PORT": str(port), "WAYBILL_PORT": str(port), "WAYBILL_COMMIT": tree.base}
        variables |= {"WAYBILL_WORKTREE": str(tree.folder), "WAYBILL_TEAM_DIR": str(team_folder)}
        variables |= {CHECKOUT_VARIABLE: str(own)} if (own := await tree.repository.checkout()) else {}
        opened = OpenCheckout(**dict(checkout) | {"commit": tree.base}, folder=str(tree.folder), variables=variables)
        request = _with_body(job.request, repo=opened)
        if setup:
            plain = _with_body(request, purpose="work", function=None, files={})
            job.set_progress("setting up its worktree")
            ended = await setup.run(cast(Job, JobInWorktree(job, plain.model_copy(update=_NO_INPUT), None)))
            if isinstance(ended, Unsuccessful):
                return replace(ended, error=f"the setup of repository {checkout.name!r} failed: {ended.error}")
            job.set_progress("")
        await tree.begin(after_setup=setup is not None)
        outcome = await agent.run(cast(Job, JobInWorktree(job, request, tree if checkout.writes else None)))
    if isinstance(outcome, Unsuccessful) or request.body.purpose == "check":
        return outcome
    if isinstance(outcome, HandedOff) and not checkout.writes:
        return outcome
    return replace(outcome, change=await tree.commit(commit_message(request, outcome), is_final=True))


_NO_INPUT = {"input_ref": {"data": ""}}


def _with_body(request: Request, **fields: Any) -> Request:
    return request.model_copy(update={"body": request.body.model_copy(update=fields)})


def commit_message(request: Request, outcome: Outcome | None) -> str:
    """The step's title, or else the first line that the agent said."""
    said = (outcome.summary or dict(outcome.output).get("data")) if isinstance(outcome, Succeeded) else None
    text = shorten(said.strip(), MAX_SUMMARY_CHARS) if isinstance(said, str) else ""
    title = request.body.repo.title if request.body.repo else None
    first_line = (title or text or f"Do step {request.step_id}").splitlines()[0]
    subject = first_line if len(first_line) <= _SUBJECT_CHARS else f"{first_line[: _SUBJECT_CHARS - 1]}…"
    body = text.removeprefix(subject).strip()
    return "\n\n".join(filter(None, [subject, body, trailers(request)]))


def trailers(request: Request) -> str:
    return f"Waybill-Run: {request.run_id}\nWaybill-Step: {request.step_id}\nWaybill-Agent: {request.recipient}\n"


@contextmanager
def _temp_folder() -> Iterator[str]:
    """Not under the home folder, whose path may be too long for a socket."""
    folder = tempfile.mkdtemp(prefix="waybill-tmp-")
    try:
        yield folder
    finally:
        remove_folder(Path(folder))


@contextmanager
def _port() -> Iterator[int]:
    port = 0
    while not port or port in _ports_given:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
    _ports_given.add(port)
    try:
        yield port
    finally:
        _ports_given.remove(port)
