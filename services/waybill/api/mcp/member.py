"""A session as one of the team's agents: it finds steps, accepts them, and learns what became of each attempt."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from waybill.api.mcp.attempt_link import AttemptLink, Colleagues
from waybill.api.mcp.seat import Seat
from waybill.contracts.errors import Conflict, NotFound, nearest
from waybill.contracts.team import BUILT_IN_AGENTS
from waybill.core.encoding import text_of
from waybill.operations import table
from waybill.operations.requests import Nothing
from waybill.operations.work import AttemptRequest, AttemptResult, WorkItem, WorkRequest
from waybill.operations.workplace import Workplace

LOOK_SECONDS = 0.2
SETTLE_SECONDS = 40.0  # within the minute that clients give a tool
_LEAVE_SECONDS = 5.0
_DISPATCH_SECONDS = 5.0  # for a step that is ready to reach its mailbox


class Ended(Conflict):
    """The attempt is over, so what the session says about it is refused."""

    def __init__(self, name: str, fate: AttemptResult) -> None:
        self.fate = fate
        why = fate.why or "it is not this session's, or its worker has stopped"
        now = f"The step is {fate.state}{f' ({fate.error})' if fate.error and fate.error != why else ''}"
        super().__init__(f"Refused: attempt {name} is over: {why}. {now}. Stop working on it, and call list_work.")


class Member:
    def __init__(self, place: Workplace, agent: str, idle_seconds: float | None = None) -> None:
        """Where nothing shows that the session has gone, an attempt lasts `idle_seconds` from its last mention."""
        self.place = place
        self.agent = agent
        self._idle_seconds = idle_seconds
        self._seats: dict[str, Seat] = {}

    @property
    def held(self) -> list[str]:
        return [name for name, seat in self._seats.items() if not seat.ended.done()]

    async def work(self, limit: int = 20) -> list[WorkItem]:
        return (await self.place.client.call(table.WORK_LIST, WorkRequest(agent=self.agent, limit=limit))).steps

    async def accept(self, wanted: str | None, seconds: float) -> Seat | str:
        """`wanted` is RUN/STEP or RUN. Gives the reason, if there is nothing to accept in this time."""
        clock, driven = asyncio.get_running_loop().time, set[str]()
        deadline = clock() + seconds
        while True:
            items = [it for it in await self.work(200) if wanted in (None, it.run_id, f"{it.run_id}/{it.step_id}")]
            ready = next((it for it in items if it.lane == "mailed" and not it.undriven), None)
            stalled = next((it for it in items if it.undriven and it.run_id not in driven), None)
            if ready:
                settings = self.place.settings
                if seat := await Seat.take(settings.home, settings.project, self.agent, ready, or_another=not wanted):
                    return await self._sit(seat)
                if clock() >= deadline:
                    return "The step could not be accepted: another session took it, or one of higher priority waits."
            elif stalled:
                driven.add(stalled.run_id)
                if await self.place.drive(stalled.run_id):
                    deadline = max(deadline, clock() + _DISPATCH_SECONDS)
            elif clock() >= deadline:
                return _why_not(items, wanted)
            else:
                await asyncio.sleep(LOOK_SECONDS)

    @asynccontextmanager
    async def seat(self, name: str) -> AsyncIterator[Seat]:
        """Raises Ended if the attempt is over, or comes to be over meanwhile."""
        seat = self._seats.get(name)
        if seat and not seat.has_left:
            seat.leave_after(None)
            try:
                with suppress(OSError):
                    yield seat
                    return
            finally:
                seat.leave_after(self._idle_seconds)
        raise Ended(name, await self.fate(name))

    async def fate(self, name: str) -> AttemptResult:
        """Of an attempt that is ending: it waits for the ledger to have the ending."""
        request = self._request(name)
        if seat := self._seats.get(name):
            await asyncio.wait([seat.ended], timeout=SETTLE_SECONDS)
        self._forget_ended()
        return await self.place.client.call(table.WORK_ATTEMPT, request)

    async def close(self) -> None:
        """Hands back what it holds."""
        for seat in self._seats.values():
            seat.leave()
        if self._seats:
            await asyncio.wait([seat.ended for seat in self._seats.values()], timeout=_LEAVE_SECONDS)
        self._forget_ended()

    def _forget_ended(self) -> None:
        for name in self._seats.keys() - self.held:
            seat = self._seats.pop(name)
            if hasattr(seat, "link"):
                seat.link.close()

    def _request(self, name: str) -> AttemptRequest:
        task, _, epoch = name.rpartition("#")
        run_id, _, step_id = task.partition("/")
        if not (step_id and epoch.isdecimal()):
            raise NotFound(f"{name!r} is not the `work` that accept_work gave{nearest(name, self.held)}")
        after = self._seats[name].about["seq"] if name in self._seats else 0
        return AttemptRequest(run_id=run_id, step_id=step_id, epoch=int(epoch), after=after)

    async def _sit(self, seat: Seat) -> Seat:
        self._forget_ended()
        self._seats[seat.name] = seat
        try:
            if seat.about["relay"] is None:
                raise Ended(seat.name, await self.fate(seat.name))
            agents = (await self.place.client.call(table.TEAM_SHOW, Nothing())).agents
            async with self.seat(seat.name):
                seat.link = AttemptLink(Path(seat.about["relay"]), _colleagues(self.agent, agents))
                await seat.link.open()
                seat.about["json"] = seat.about["purpose"] == "check" or agents[self.agent].get("output") == "json"
                seat.about["json"] |= (seat.link.terms["output_schema"] or {}).get("type") in ("object", "array")
                seat.brief = text_of(await self._brief(seat))
        except BaseException:  # the session will never hear of it, so it must not hold the step
            seat.leave()
            raise
        return seat

    async def _brief(self, seat: Seat) -> dict[str, Any]:
        link, about = seat.link, seat.about
        plan = await self.place.client.call(table.WORK_ATTEMPT, self._request(seat.name))
        repo, verdict = link.terms["repo"], 'a verdict: {"pass": true|false, "findings": ["…"]}'
        brief = {
            "work": seat.name,
            "title": plan.title,
            "run_goal": plan.goal,
            "role": (link.terms["brief"] or {}).get("role"),
            "timeout_seconds": round(about["timeout_seconds"]),
            "worktree": repo and repo["folder"],
            "may_write": repo and (repo["writes"] or "nothing: the worktree is read-only"),
            "files": [str(link.folder / name) for name in about["files"]] or None,
            "output_files_go_in": str(link.folder / "out"),
            "output_must_be": verdict if about["purpose"] == "check" else "JSON" if about["json"] else None,
            "checks": plan.checks or None,
            "allowance": link.ctx.allowance or None,
            "sent_back": link.ctx.review and link.ctx.review._asdict(),
            "earlier_answers": await link.earlier_results() or None,
        }
        given = await asyncio.to_thread(link.store.load, about["input"])
        return {name: value for name, value in brief.items() if value is not None} | {"input": given}


def _colleagues(own: str, agents: dict[str, dict[str, Any]]) -> Colleagues:
    """A person watches the session, so it may turn to any other agent unless its entry lists some."""
    others = [name for name in agents if name not in (own, *BUILT_IN_AGENTS)]
    return Colleagues(*(agents[own].get(field, others) for field in Colleagues._fields))


def _why_not(items: list[WorkItem], wanted: str | None) -> str:
    for item in items:
        if item.undriven:
            return f"No process drives run {item.run_id}; the user can continue it with `waybill resume`."
        if item.lane == "queued":
            return f"{item.run_id}/{item.step_id} is not ready: {item.reason or 'others are ahead of it'}."
    if wanted and items:
        return f"{wanted} has already been accepted."
    return f"No step of {wanted} is waiting for you." if wanted else "No step is waiting for you."
