"""`ctx`: what an agent knows of its attempt, and the calls that it can make."""

import time
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar, cast

from waybill.agents.errors import HandingOff
from waybill.agents.journal import Action, Journal, Waiting
from waybill.agents.store import Store
from waybill.agents.wire import Link
from waybill.contracts.limits import MAX_PROGRESS_CHARS, MAX_SUMMARY_CHARS
from waybill.core.encoding import shorten

T = TypeVar("T")
Scope = Literal["run", "project"]
Compensate = Callable[..., Any] | str | None

_SAME_INPUT: Any = object()
_MAX_AMOUNT = 1e14


class _Blocking:
    """Never suspends, so a coroutine that awaits nothing else ends in one `send`."""

    async def block(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(*arguments)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def perform(self, action: Action) -> Any:
        result = action()
        if isinstance(result, Coroutine):
            import asyncio

            return asyncio.run(result)
        return result


class _OnLoop:
    async def block(self, function: Callable[..., Any], *arguments: Any) -> Any:
        import asyncio

        # Shielded, so that the report of an effect is still sent if its task is cancelled.
        return await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, function, *arguments))

    async def sleep(self, seconds: float) -> None:
        import asyncio

        await asyncio.sleep(seconds)

    async def perform(self, action: Action) -> Any:
        result = action()
        return await result if isinstance(result, Awaitable) else result


def _finish(coroutine: Coroutine[Any, Any, T]) -> T:
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return cast(T, stop.value)
    raise AssertionError("a blocking call was suspended")


class _BaseContext:
    run_id: str
    step_id: str
    attempt: int
    epoch: int
    """Rises with each owner of the step: a fencing token for outside resources."""

    _waiting: Waiting

    def __init__(self, link: Link, store: Store, identity: tuple[str, str, int, int]) -> None:
        self.run_id, self.step_id, self.attempt, self.epoch = identity
        self._link = link
        self._store = store
        self._journal = Journal(link, store, self._waiting)

    @property
    def folder(self) -> Path:
        """The attempt's own folder, with the step's `files`. It is removed afterwards."""
        return Path(self._link.ask("folder"))

    @property
    def out(self) -> Path:
        """Files written here become the step's `files`."""
        return self.folder / "out"

    def usage(self, *, tokens: float = 0, cost_usd: float = 0, calls: float = 0) -> None:
        """Adds to what the attempt has spent. It counts even if the attempt then fails."""
        amounts = {"tokens": float(tokens), "cost_usd": float(cost_usd), "calls": float(calls)}
        for name, amount in amounts.items():
            if not 0 <= amount < _MAX_AMOUNT:
                raise ValueError(f"usage: {name} is {amount:g}; it must be from 0 to {_MAX_AMOUNT:g}")
        self._link.tell("usage", amounts)

    def progress(self, text: str) -> None:
        """Says what the attempt is doing now. It is not stored."""
        self._link.tell("progress", shorten(str(text), MAX_PROGRESS_CHARS))

    def summary(self, text: str) -> None:
        """Sets the step's `summary`."""
        self._link.tell("summary", shorten(str(text), MAX_SUMMARY_CHARS))

    def handoff(self, agent: str, input: Any = _SAME_INPUT) -> NoReturn:
        """Ends the function and offers the step to another agent. It works with or without `await`."""
        if not (isinstance(agent, str) and agent.isprintable() and 0 < len(agent) <= 256):
            raise ValueError(f"a hand-off needs an agent's name, not {agent!r}")
        self._link.tell("handoff", agent, None if input is _SAME_INPUT else self._store.keep(input))
        raise HandingOff


class Context(_BaseContext):
    """The `ctx` of a plain function. Any of its threads may use it."""

    _waiting = _Blocking()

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
        return _finish(self._journal.effect(key, action, lookup, idempotent, compensate, scope))

    def checkpoint(self, state: Any) -> None:
        """Saves `state` for this step's later attempts."""
        _finish(self._journal.checkpoint(state))

    def restore(self, default: Any = None) -> Any:
        """The state that this step last saved."""
        return _finish(self._journal.restore(default))

    def once(self, key: str, compute: Action) -> Any:
        """Computes a value, or returns the one that this step already has for the key."""
        return _finish(self._journal.once(key, compute))

    def delegate(self, agent: str, input: Any, *, key: str | None = None) -> Any:
        """A child step's output. The first call ends the attempt, and the function then starts again."""
        return self.delegate_all([(agent, input)], key=key)[0]

    def delegate_all(self, tasks: Iterable[tuple[str, Any]], *, key: str | None = None) -> list[Any]:
        """Like `delegate`, for children that run in parallel. The outputs are in the order of `tasks`."""
        return _finish(self._journal.delegate_all(tasks, key))


class AsyncContext(_BaseContext):
    """The `ctx` of an async function: `Context`, with its calls awaited. Actions may be plain or async."""

    _waiting = _OnLoop()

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

    async def checkpoint(self, state: Any) -> None:
        await self._journal.checkpoint(state)

    async def restore(self, default: Any = None) -> Any:
        return await self._journal.restore(default)

    async def once(self, key: str, compute: Action) -> Any:
        return await self._journal.once(key, compute)

    async def delegate(self, agent: str, input: Any, *, key: str | None = None) -> Any:
        return (await self.delegate_all([(agent, input)], key=key))[0]

    async def delegate_all(self, tasks: Iterable[tuple[str, Any]], *, key: str | None = None) -> list[Any]:
        return await self._journal.delegate_all(tasks, key)
