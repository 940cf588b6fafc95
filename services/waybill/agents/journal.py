"""The journalled calls behind `ctx`, written once as coroutines. `context` runs them with or without a loop."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import reduce
from typing import TYPE_CHECKING, Any

from waybill.agents.asking import Question
from waybill.agents.errors import DelegationFailed, NoEffect
from waybill.agents.waiting import Action, Waiting
from waybill.agents.wire import Link, pack
from waybill.artifacts.base import Artifacts
from waybill.contracts.errors import StepError

if TYPE_CHECKING:
    from waybill.contracts.values import Value

_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 1.0
_inside: ContextVar[tuple[str, ...]] = ContextVar("inside", default=())


class Journal:
    def __init__(self, link: Link, store: Artifacts, waiting: Waiting) -> None:
        self._link = link
        self._store = store
        self._waiting = waiting

    async def effect(
        self, key: str, action: Action, lookup: Action | None, idempotent: bool, compensate: object, scope: str
    ) -> Any:
        _check(key, action, *([] if lookup is None else [lookup]))
        if scope not in ("run", "project"):
            raise ValueError(f"an effect's scope is 'run' or 'project', not {scope!r}")
        effect = {"key": key, "shared": scope == "project", "compensation": _compensation(compensate)}
        begin = {**effect, "idempotent": bool(idempotent), "can_look_up": lookup is not None}
        async with self._alone(f"effect {key!r} of the {scope}"):
            pause, not_found = _FIRST_PAUSE_SECONDS, None
            while True:
                answer = await self._call("effect.begin", **begin, not_found=not_found)
                not_found = None
                if answer["outcome"] == "recorded":
                    return self._load(answer["value"])
                if answer["outcome"] == "go":
                    return await self._record(effect, await self._act(effect, action))
                if answer["outcome"] == "look_up" and lookup is not None:
                    found = await self._waiting.perform(lookup)
                    if found is False:  # to take this for a result would skip an effect that never happened
                        raise StepError(f"the look-up of effect {key!r} returned False; return None for 'not found'")
                    if found is not None:
                        return await self._record(effect, found)
                    not_found = answer["stamp"]
                else:
                    pause = await self._back_off(pause)

    async def checkpoint(self, state: Any, key: str | None = None) -> None:
        await self._call("checkpoint.save", key=_state_key(key), value=self._store.keep(state))

    async def restore(self, default: Any, key: str | None = None) -> Any:
        answer = await self._call("checkpoint.load", key=_state_key(key))
        return self._load(answer["value"]) if answer["outcome"] == "recorded" else default

    async def once(self, key: str, compute: Action) -> Any:
        _check(key, compute)
        async with self._alone(f"once {key!r}"):
            answer = await self._call("checkpoint.load", key=f"once:{key}")
            if answer["outcome"] == "recorded":
                return self._load(answer["value"])
            value = self._store.keep(await self._waiting.perform(compute))
            await self._call("checkpoint.save", key=f"once:{key}", value=value)
            return self._load(value)

    async def usage_total(self, meter: str, totals: dict[str, float]) -> None:
        _check(meter)
        async with self._alone(f"meter {meter!r}"):
            answer = await self._call("checkpoint.load", key=f"meter:{meter}")
            counted = self._load(answer["value"]) or {}
            more = {unit: max(total - counted.get(unit, 0), 0) for unit, total in totals.items()}
            if any(more.values()):
                # In this order, an attempt that is killed in between leaves too much counted, never too little.
                self._link.tell("usage", more)
                highest = {unit: max(total, counted.get(unit, 0)) for unit, total in totals.items()}
                await self._call("checkpoint.save", key=f"meter:{meter}", value=self._store.keep(highest))

    async def reserve(self, more: dict[str, float]) -> dict[str, float]:
        """Usage travels on the same link, so the worker has heard all that was told before."""
        return dict((await self._call("reserve", more=more))["allowance"])

    async def ask(self, question: Question, key: str | None) -> Any:
        task = {"agent": "user", "input": self._store.keep(question.text), "form": question.form}
        (filled,) = await self._delegate([task | {"use_defaults": question.has_defaults}], key)
        return question.answer(filled)

    async def delegate_all(self, work: Iterable[tuple[str, Any]], key: str | None) -> list[Any]:
        return await self._delegate([{"agent": agent, "input": self._store.keep(data)} for agent, data in work], key)

    async def _delegate(self, tasks: list[dict[str, Any]], key: str | None) -> list[Any]:
        from hashlib import sha256

        if not tasks:
            return []
        if key is None:
            digest = sha256(pack(tasks)).hexdigest()[:32]
            key = f"{digest}-{self._link.ask('count', digest)}"
        results = (await self._call("delegate", key=key, tasks=tasks))["results"]
        if len(results) != len(tasks):
            raise StepError(f"the key {key!r} names an earlier delegation of {len(results)} tasks, not {len(tasks)}")
        for task, result in zip(tasks, results, strict=True):
            if result["error"] is not None:
                raise DelegationFailed(task["agent"], result["error"])
        return [self._load(result["output"]) for result in results]

    async def _act(self, effect: dict[str, Any], action: Action) -> Any:
        try:
            return await self._waiting.perform(action)
        except BaseException as error:
            await self._call("effect.end", **effect, outcome="absent" if isinstance(error, NoEffect) else "unknown")
            raise

    async def _record(self, effect: dict[str, Any], result: Any) -> Any:
        value: Value = {"data": None}
        try:
            value = self._store.keep(result)
        except Exception as error:
            raise StepError(f"effect {effect['key']!r} happened, but null is recorded as its result: {error}") from None
        finally:
            await self._call("effect.end", **effect, outcome="done", value=value)
        return self._load(value)

    @asynccontextmanager
    async def _alone(self, name: str) -> AsyncIterator[None]:
        """The ledger keeps attempts apart; this keeps apart the threads, tasks and processes of one attempt."""
        pause = _FIRST_PAUSE_SECONDS
        while not self._link.ask("hold", name):
            if name in _inside.get():
                raise StepError(f"{name} is used inside itself; give the inner one another key")
            pause = await self._back_off(pause)
        token = _inside.set((*_inside.get(), name))
        try:
            yield
        finally:
            _inside.reset(token)
            self._link.tell("release", name)

    async def _back_off(self, seconds: float) -> float:
        await self._waiting.sleep(seconds)
        return min(2 * seconds, _LONGEST_PAUSE_SECONDS)

    async def _call(self, op: str, **fields: Any) -> Any:
        answer = await self._waiting.block(self._link.ask, "call", {"op": op, **fields})
        if answer["outcome"] == "refused":
            raise StepError(answer["error"])
        return answer

    def _load(self, value: Value | None) -> Any:
        return None if value is None else self._store.load(value)


def _state_key(key: str | None) -> str:
    return "state" if key is None else f"state:{key}"


def _check(key: object, *actions: object) -> None:
    if not isinstance(key, str):
        raise TypeError(f"a key is a string, not {key!r}")
    for action in actions:
        if not callable(action):
            raise TypeError(f"{key!r} needs a function to call, such as `lambda: send(mail)`, not {action!r}")


def _compensation(compensate: Any) -> dict[str, str] | None:
    if compensate is None:
        return None
    if isinstance(compensate, str):
        return {"agent": compensate}
    module, name = getattr(compensate, "__module__", ""), getattr(compensate, "__qualname__", "")
    if reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module)) is compensate:
        return {"function": f"{module}:{name}"}
    raise TypeError(
        f"compensate={name or repr(compensate)} cannot be found by name later, in another process; "
        "give a function defined at the top of a module (no lambda or closure), or an agent's name"
    )
