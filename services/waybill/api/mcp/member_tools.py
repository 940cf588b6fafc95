"""The tools of a session that is one of the team."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from pydantic import Field
from pydantic_core import from_json

from waybill.api.mcp.attempt_link import Asking, AttemptLink, Delegation, HandOff, Progress
from waybill.api.mcp.member import Ended, Member
from waybill.api.mcp.run_tools import WaitSeconds
from waybill.api.mcp.tools import Tool, page
from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.fields import Document
from waybill.contracts.limits import MAX_ERROR_CHARS, MAX_SUMMARY_CHARS
from waybill.contracts.team import MERGE
from waybill.core.encoding import encode
from waybill.operations import table
from waybill.operations.requests import Nothing, RunRequest

_LANES = {"mailed": "ready", "queued": "waiting", "owned": "taken"}
_Spent = Annotated[float, Field(ge=0, lt=1e14)]


class Accept(Document):
    step: str | None = Field(default=None, description="RUN/STEP from list_work, or RUN. Default: the next")
    wait_seconds: WaitSeconds = 0


class Scopes(Document):
    repo: str = Field(description="One of the team's repositories")
    writes: list[str] = Field(min_length=1, description="Patterns, such as src/api/**")
    title: str = Field(description="What you mean to do")
    checked_by: list[str] = Field(default=[], description="Agents that check the work, which is then merged")
    wait_seconds: WaitSeconds = 10


class OfWork(Document):
    work: str = Field(description="From accept_work")


class Reading(OfWork):
    offset: int = Field(default=0, ge=0)


class WorkProgress(Progress, OfWork):
    tokens: _Spent = Field(default=0, description="Spent since your last report, if you know")
    cost_usd: _Spent = 0


class WorkAsking(Asking, OfWork):
    pass


class WorkDelegation(Delegation, OfWork):
    pass


class WorkHandOff(HandOff, OfWork):
    pass


class Finish(OfWork):
    output: Any = Field(description="The step's result: text or JSON")
    summary: str | None = Field(default=None, max_length=MAX_SUMMARY_CHARS)


class Fail(OfWork):
    error: str = Field(min_length=1, max_length=MAX_ERROR_CHARS)


class MemberTools:
    def __init__(self, member: Member) -> None:
        self._member = member

    def tools(self) -> list[Tool]:
        acts = (self.accept_work, self.hold_scopes, self.report_progress, self.ask_person, self.delegate)
        ends = (self.hand_off, self.finish_work, self.fail_work, self.release_work)
        return [Tool(self.list_work, read_only=True), Tool(self.get_work, read_only=True), *map(Tool, acts + ends)]  # type: ignore[arg-type]

    async def list_work(self, given: Nothing) -> Any:
        """The steps that wait for you, and those that you hold."""
        steps = [
            {"step": f"{it.run_id}/{it.step_id}", "status": "ready" if it.undriven else _LANES[it.lane]}
            | it.model_dump(include={"title", "input", "reason"}, exclude_none=True)
            for it in await self._member.work()
        ]
        return {"you_are": self._member.agent, "steps": steps, "you_hold": self._member.held}

    async def accept_work(self, given: Accept) -> str:
        """Take a step and its write scopes, and get its input. If it has a worktree, edit only there, and do not
        commit. End it with finish_work, fail_work, hand_off or release_work."""
        seat = await self._member.accept(given.step, given.wait_seconds)
        return seat if isinstance(seat, str) else page(seat.brief, 0, "get_work")

    async def hold_scopes(self, given: Scopes) -> str:
        """Start a step of your own that holds these paths, so that no other agent writes them. Like accept_work, it
        gives a worktree."""
        place = self._member.place
        # Not repeatable, or a step that was put back would hold the paths in the mailbox, with nobody there.
        step = {"id": "work", "agent": self._member.agent, "input": given.title, "repeatable": False}
        step |= given.model_dump(include={"repo", "writes", "title"})
        if given.checked_by:
            step |= {"accept": [{"agent": agent} for agent in given.checked_by], "max_rounds": 3}
        merging = [{"id": "merge", "agent": MERGE, "from": "work"}] if given.checked_by else []
        run_id = await place.submit({"name": "scopes", "steps": [step, *merging]}, {}, None)
        try:
            if isinstance(seat := await self._member.accept(run_id, max(given.wait_seconds, 2)), str):
                raise Refused(f"Nothing is held. {seat}")
        except BaseException:
            await asyncio.shield(place.client.call(table.CANCEL, RunRequest(run_id=run_id)))
            raise
        return page(seat.brief, 0, "get_work")

    async def get_work(self, given: Reading) -> str:
        """Read again what accept_work gave, or the rest of it."""
        async with self._member.seat(given.work) as seat:
            return page(seat.brief, given.offset, "get_work")

    async def report_progress(self, given: WorkProgress) -> str:
        """Say what you are doing. Call it now and then: it also tells you if the step was taken from you."""
        async with self._member.seat(given.work) as seat:
            if given.tokens or given.cost_usd:
                await seat.link.tell("usage", {"tokens": given.tokens, "cost_usd": given.cost_usd})
            await seat.link.progress(given)
        return "Noted."

    async def ask_person(self, given: WorkAsking) -> Any:
        """Ask the run's owner a question. This ends your attempt. Once it is answered the step is offered again,
        with the answer."""
        return await self._consult(given.work, lambda link: link.ask(given))

    async def delegate(self, given: WorkDelegation) -> Any:
        """Have other agents do parts of the step. This ends your attempt. Once they finish the step is offered
        again, with their results."""
        return await self._consult(given.work, lambda link: link.delegate(given))

    async def hand_off(self, given: WorkHandOff) -> str:
        """Give the whole step to another agent, for good."""
        async with self._member.seat(given.work) as seat:
            await seat.link.hand_off(given)
        return await self._reported(given.work, "handoff")

    async def finish_work(self, given: Finish) -> str:
        """Report the step's result. Its worktree is committed, and its checks run; if one fails, the step may come
        back to you."""
        async with self._member.seat(given.work) as seat:
            output = _parsed(given.output) if seat.about["json"] else given.output
            encode(output)  # what cannot be stored is refused while the attempt lasts
            if given.summary:
                await seat.link.tell("summary", given.summary)
            await seat.link.tell("finish", output)
        return await self._reported(given.work, "done")

    async def fail_work(self, given: Fail) -> str:
        """Report that the step cannot be done, and why."""
        async with self._member.seat(given.work) as seat:
            await seat.link.tell("fail", given.error)
        return await self._reported(given.work, "attempt_failed")

    async def release_work(self, given: OfWork) -> str:
        """Put the step back unfinished, for another session or for later."""
        async with self._member.seat(given.work) as seat:
            seat.leave()
        return await self._reported(given.work, "attempt_failed")

    async def _consult(self, work: str, call: Callable[[AttemptLink], Awaitable[Any]]) -> Any:
        is_made = False
        try:
            async with self._member.seat(work) as seat:
                is_made = True
                return await call(seat.link)
        except Ended as ended:
            if not (is_made and ended.fate.ended_by == "suspended"):
                raise
        step = work.rpartition("#")[0]
        return f"Recorded, and your attempt has ended. To go on, call accept_work with step={step} and wait_seconds."

    async def _reported(self, work: str, expected: str) -> str:
        fate = await self._member.fate(work)
        if fate.ended_by is None:
            raise Unavailable("The ledger has not confirmed this report. Look with get_run before you go on.")
        if fate.ended_by != expected:
            raise Ended(work, fate)
        return f"Recorded. The step is {fate.state}{f': {fate.error}' if fate.error else '.'}"


def _parsed(output: Any) -> Any:
    try:
        return from_json(output, allow_inf_nan=False) if isinstance(output, str) else output
    except ValueError as error:
        raise Refused(f"this step's output must be JSON ({error}); you still hold it") from None
