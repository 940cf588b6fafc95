"""One attempt, reached over its relay socket as `waybill step` reaches it. Headless agents and sessions share this."""

import asyncio
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import Field

from waybill.agents.consulting import Consultations
from waybill.agents.context import Context
from waybill.agents.runner.relay import connect
from waybill.artifacts.remote import artifacts_at
from waybill.contracts.errors import Refused, nearest
from waybill.contracts.fields import Document
from waybill.contracts.limits import MAX_TASKS_PER_DELEGATION

T = TypeVar("T")


class Progress(Document):
    text: str = Field(description="One short line")


class Asking(Document):
    question: str = Field(min_length=1, description="Complete in itself: the person sees nothing else")
    choices: list[str] | None = Field(default=None, min_length=1)


class Task(Document):
    agent: str
    input: Any = Field(description="All that the agent needs to know")


class Delegation(Document):
    tasks: list[Task] = Field(min_length=1, max_length=MAX_TASKS_PER_DELEGATION, description="They run in parallel")


class HandOff(Document):
    agent: str
    input: Any = Field(default=None, description="Default: the step's own input")


class Colleagues(NamedTuple):
    delegate_to: Collection[str]
    handoff_to: Collection[str]


class AttemptLink:
    """Each call raises OSError once the attempt has ended, which a new question or delegation brings about."""

    def __init__(self, relay: Path, colleagues: Colleagues) -> None:
        self._channel = connect(relay)
        self._colleagues = colleagues
        self._turn = asyncio.Lock()

    async def open(self) -> None:
        identity, self.terms, (home, place) = await self._in_thread(self._channel.ask, "identity")
        self.store = artifacts_at(home, place, self._channel)
        self.ctx = Context(self._channel, self.store, identity, self.terms)
        self.folder = await self._in_thread(lambda: self.ctx.folder)
        self._consultations = Consultations(self._channel, self.store)

    def close(self) -> None:
        self._channel.close()

    async def progress(self, given: Progress) -> None:
        await self._in_thread(self.ctx.progress, given.text)
        if (repo := self.terms["repo"]) and repo["writes"]:
            await self._in_thread(self._consultations.save_edits)
        await self._in_thread(self._channel.ask, "identity")  # answered only while the attempt lasts

    async def earlier_results(self) -> list[dict[str, Any]]:
        return await self._in_thread(self._consultations.results)

    async def ask(self, given: Asking) -> list[dict[str, Any]]:
        return await self._in_thread(self._consultations.ask, given.question, given.choices)

    async def delegate(self, given: Delegation) -> list[dict[str, Any]]:
        work = [(_among(self._colleagues.delegate_to, task.agent), task.input) for task in given.tasks]
        return await self._in_thread(self._consultations.delegate, work)

    async def hand_off(self, given: HandOff) -> None:
        agent = _among(self._colleagues.handoff_to, given.agent)
        value = None if given.input is None else await self._in_thread(self.store.keep, given.input)
        await self.tell("handoff", agent, value)

    async def tell(self, *message: Any) -> None:
        await self._in_thread(self._channel.tell, *message)

    async def _in_thread(self, call: Callable[..., T], *arguments: Any) -> T:
        async with self._turn:
            return await asyncio.to_thread(call, *arguments)


def _among(allowed: Collection[str], agent: str) -> str:
    """Checked here, since a hand-off that the orchestrator refuses fails the step."""
    if agent not in allowed:
        raise Refused(f"you may not pass work to {agent!r}{nearest(agent, allowed)}")
    return agent
