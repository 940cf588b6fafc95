"""`ctx`: what an agent knows of its attempt, and the calls that it can make."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NoReturn

from waybill.agents.asking import NO_DEFAULT, FieldType, Form, Question
from waybill.agents.errors import HandingOff
from waybill.agents.journal import Journal
from waybill.agents.runner.hiding import hidden
from waybill.agents.terms import Review, Terms, amounts
from waybill.agents.waiting import Action, Blocking, OnLoop, Waiting, finish
from waybill.agents.wire import Link
from waybill.artifacts.base import Artifacts
from waybill.contracts.limits import MAX_PROGRESS_CHARS, MAX_SUMMARY_CHARS
from waybill.core.encoding import shorten

Scope = Literal["run", "project"]
Compensate = Callable[..., Any] | str | None

_SAME_INPUT: Any = object()


class _BaseContext:
    run_id: str
    step_id: str
    attempt: int
    epoch: int
    """Rises with each owner of the step: a fencing token for outside resources."""
    scheduled: str | None
    """The tick, if a schedule started the run."""
    allowance: dict[str, float]
    """What was reserved for the attempt, at its start or by `reserve`, in each unit that has a limit."""
    brief: dict[str, Any]
    """The plan's `goal` and the step's `role`; for a commander or an organizer, also the `team` and the `steps`."""

    _waiting: Waiting

    def __init__(self, link: Link, store: Artifacts, identity: tuple[str, str, int, int], terms: Terms) -> None:
        self.run_id, self.step_id, self.attempt, self.epoch = identity
        self.scheduled, self.allowance, self._review = terms["scheduled"], terms["allowance"], terms["review"]
        self._repo = terms["repo"]
        self.brief = terms["brief"] or {}
        self._link = link
        self._store = store
        self._journal = Journal(link, store, self._waiting)

    @cached_property
    def review(self) -> Review | None:
        """Why the step was sent back, if it was."""
        given = self._review
        return Review(given["round"], given["findings"], self._store.load(given["previous"])) if given else None

    @property
    def folder(self) -> Path:
        """The attempt's own folder, with the step's `files`. It is removed afterwards."""
        return Path(self._link.ask("folder"))

    @property
    def worktree(self) -> Path | None:
        """Where the step's `repo` is checked out."""
        return Path(self._repo["folder"]) if self._repo else None

    @property
    def out(self) -> Path:
        """Files written here become the step's `files`."""
        return self.folder / "out"

    def usage(self, *, tokens: float = 0, cost_usd: float = 0, calls: float = 0) -> None:
        """Adds to what the attempt has spent. It counts even if the attempt then fails."""
        self._link.tell("usage", amounts("usage", tokens, cost_usd, calls))

    def progress(self, text: str) -> None:
        """Says what the attempt is doing now. It is not stored."""
        self._link.tell("progress", shorten(hidden(str(text)), MAX_PROGRESS_CHARS))

    def summary(self, text: str) -> None:
        """Sets the step's `summary`."""
        self._link.tell("summary", shorten(hidden(str(text)), MAX_SUMMARY_CHARS))

    def handoff(self, agent: str, input: Any = _SAME_INPUT) -> NoReturn:
        """Ends the function and offers the step to another agent. It works with or without `await`."""
        if not (isinstance(agent, str) and agent.isprintable() and 0 < len(agent) <= 256):
            raise ValueError(f"a hand-off needs an agent's name, not {agent!r}")
        self._link.tell("handoff", agent, None if input is _SAME_INPUT else self._store.keep(input))
        raise HandingOff

    async def _reserve(self, tokens: float, cost_usd: float, calls: float) -> dict[str, float]:
        wanted = amounts("reserve", tokens, cost_usd, calls)
        if more := {unit: amount for unit, amount in wanted.items() if amount and unit in self.allowance}:
            self.allowance = await self._journal.reserve(more)
        return self.allowance


class Context(_BaseContext):
    """The `ctx` of a plain function. Any of its threads may use it."""

    _waiting = Blocking()

    def effect(
        self,
        key: str,
        action: Action,
        *,
        lookup: Action | None = None,
        idempotent: bool = False,
        compensate: Compensate = None,
        scope: Scope = "run",
    ) -> Any:
        """Calls `action` once for this key, across attempts, and returns its result as JSON gives it back."""
        return finish(self._journal.effect(key, action, lookup, idempotent, compensate, scope))

    def checkpoint(self, state: Any, *, key: str | None = None) -> None:
        """Saves `state` for this step's later attempts. Each `key` has a state of its own."""
        finish(self._journal.checkpoint(state, key))

    def restore(self, default: Any = None, *, key: str | None = None) -> Any:
        """The state that this step last saved."""
        return finish(self._journal.restore(default, key))

    def once(self, key: str, compute: Action) -> Any:
        """Computes a value, or returns the one that this step already has for the key."""
        return finish(self._journal.once(key, compute))

    def delegate(self, agent: str, input: Any, *, key: str | None = None) -> Any:
        """A child step's output. The first call ends the attempt, and the function then starts again."""
        return self.delegate_all([(agent, input)], key=key)[0]

    def delegate_all(self, tasks: Iterable[tuple[str, Any]], *, key: str | None = None) -> list[Any]:
        """Like `delegate`, for children that run in parallel. The outputs are in the order of `tasks`."""
        return finish(self._journal.delegate_all(tasks, key))

    def ask(
        self,
        question: str,
        *,
        choices: Iterable[str] | None = None,
        type: FieldType = "string",
        form: Form | None = None,
        default: Any = NO_DEFAULT,
        key: str | None = None,
    ) -> Any:
        """A person's answer. As with `delegate`, the first call ends the attempt, and the function starts again."""
        return finish(self._journal.ask(Question(question, choices, type, form, default), key))

    def reserve(self, *, tokens: float = 0, cost_usd: float = 0, calls: float = 0) -> dict[str, float]:
        """Makes sure of this much beyond what is spent. With no room, the attempt ends and the step waits for some."""
        return finish(self._reserve(tokens, cost_usd, calls))

    def usage_total(self, meter: str, *, tokens: float = 0, cost_usd: float = 0, calls: float = 0) -> None:
        """For a tool that reports running totals: counts what the step's attempts have not yet counted of them."""
        finish(self._journal.usage_total(meter, amounts("usage_total", tokens, cost_usd, calls)))


class AsyncContext(_BaseContext):
    """The `ctx` of an async function: `Context`, with its calls awaited. Actions may be plain or async."""

    _waiting = OnLoop()

    async def effect(
        self,
        key: str,
        action: Action,
        *,
        lookup: Action | None = None,
        idempotent: bool = False,
        compensate: Compensate = None,
        scope: Scope = "run",
    ) -> Any:
        return await self._journal.effect(key, action, lookup, idempotent, compensate, scope)

    async def checkpoint(self, state: Any, *, key: str | None = None) -> None:
        await self._journal.checkpoint(state, key)

    async def restore(self, default: Any = None, *, key: str | None = None) -> Any:
        return await self._journal.restore(default, key)

    async def once(self, key: str, compute: Action) -> Any:
        return await self._journal.once(key, compute)

    async def delegate(self, agent: str, input: Any, *, key: str | None = None) -> Any:
        return (await self.delegate_all([(agent, input)], key=key))[0]

    async def delegate_all(self, tasks: Iterable[tuple[str, Any]], *, key: str | None = None) -> list[Any]:
        return await self._journal.delegate_all(tasks, key)

    async def ask(
        self,
        question: str,
        *,
        choices: Iterable[str] | None = None,
        type: FieldType = "string",
        form: Form | None = None,
        default: Any = NO_DEFAULT,
        key: str | None = None,
    ) -> Any:
        return await self._journal.ask(Question(question, choices, type, form, default), key)

    async def reserve(self, *, tokens: float = 0, cost_usd: float = 0, calls: float = 0) -> dict[str, float]:
        return await self._reserve(tokens, cost_usd, calls)

    async def usage_total(self, meter: str, *, tokens: float = 0, cost_usd: float = 0, calls: float = 0) -> None:
        await self._journal.usage_total(meter, amounts("usage_total", tokens, cost_usd, calls))
