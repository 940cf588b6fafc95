"""The acts that scripts are made of."""

import json
from dataclasses import dataclass
from typing import Any
from zlib import crc32

from waybill.agents.errors import NoEffect, Transient
from waybill.contracts.errors import StepError

FOREVER = 1e9
DEFAULT = 4  # of every form


def fingerprint(data):
    return crc32(json.dumps(data, sort_keys=True).encode())


@dataclass
class Act:
    """`play` does it, and `result` says what that must give, with no runtime at hand."""

    def is_doomed(self, data):
        return False

    async def play(self, data, ctx, times):
        """`times` counts how often this step has come here before."""

    def result(self, data, run_id):
        return None


@dataclass
class Work(Act):
    seconds: float

    async def play(self, data, ctx, times):
        await ctx.sleep(self.seconds)


@dataclass
class Spend(Act):
    tokens: int

    async def play(self, data, ctx, times):
        ctx.usage(tokens=self.tokens, calls=1, cost_usd=self.tokens / 1000)


class Reserve(Spend):
    async def play(self, data, ctx, times):
        await ctx.reserve(tokens=self.tokens, calls=1, cost_usd=self.tokens / 1000)
        await super().play(data, ctx, times)


class Fail(Act):
    def is_doomed(self, data):
        return True

    async def play(self, data, ctx, times):
        if self.is_doomed(data):
            raise StepError("the script says so")


class FailEvenItems(Fail):
    def is_doomed(self, data):
        return data.get("item", 1) % 2 == 0


@dataclass
class Pause(Act):
    seconds: float

    async def play(self, data, ctx, times):
        if not times:
            raise Transient("too many requests", retry_after=self.seconds)


@dataclass
class Ask(Act):
    manner: str  # "answered", "ignored" or "defaulted"

    def _text(self, data):
        return f"{self.manner} {fingerprint(data)}"

    def is_doomed(self, data):
        return self.manner == "ignored"

    async def play(self, data, ctx, times):
        default = {"default": DEFAULT} if self.manner == "defaulted" else {}
        return await ctx.ask(self._text(data), type="number", **default)

    def result(self, data, run_id):
        return DEFAULT if self.manner == "defaulted" else fingerprint(self._text(data))


@dataclass
class Stumble(Act):
    count: int

    async def play(self, data, ctx, times):
        if times < self.count:
            raise Transient("not yet")


class Hang(Stumble):
    async def play(self, data, ctx, times):
        if times < self.count:
            await ctx.sleep(FOREVER)


class KillWorker(Stumble):
    async def play(self, data, ctx, times):
        if times < self.count:
            worker = ctx.execution.worker
            worker.world.emit("fault", "step kills its worker", worker)
            worker.later(0, worker.crash)
            await ctx.sleep(FOREVER)


@dataclass
class HandOff(Act):
    agent: str

    async def play(self, data, ctx, times):
        if ctx.execution.agent != self.agent:
            ctx.handoff(self.agent)


class Checkpoint(Act):
    async def play(self, data, ctx, times):
        done = await ctx.restore([])
        while len(done) < 2:
            await ctx.sleep(0.05)
            await ctx.checkpoint(done := [*done, len(done)])
        return done

    def result(self, data, run_id):
        return [0, 1]


class WriteFile(Act):
    async def play(self, data, ctx, times):
        ctx.execution.files["note.txt"] = ctx.execution.world.artifacts.put(b"a note")


async def undo(result, ctx):
    await ctx.sleep(0.05)
    ctx.outside.undo(result)
    await ctx.sleep(0.05)


@dataclass
class Effect(Act):
    kind: str  # plain, idempotent or findable
    reach: str  # who else has the same key: nobody ("step"), the "run" or the "project"
    undoable: bool
    seconds: float
    mishap: str | None = None  # the first time: "refused" before it acts, or an error "before" or "after"

    def key(self, data, run_id):
        """It names its kind, so that all who share a key treat it alike."""
        owner = {"step": f"{run_id}.{fingerprint(data)}", "run": run_id, "project": "all"}[self.reach]
        return f"{owner}-{self.kind}{'-undoable' * self.undoable}"

    async def play(self, data, ctx, times):
        key, mishap, idempotent = self.key(data, ctx.run_id), None if times else self.mishap, self.kind == "idempotent"

        async def action():
            await ctx.sleep(self.seconds)
            if mishap in ("refused", "before"):
                raise NoEffect("refused") if mishap == "refused" else Transient("the line broke")
            made = ctx.outside.make(key, idempotent=idempotent)
            await ctx.sleep(self.seconds)
            if mishap:
                raise Transient("the line broke")
            return made

        async def look_up():
            found = ctx.outside.find(key)
            await ctx.sleep(self.seconds)
            return found

        return await ctx.effect(
            key,
            action,
            lookup=look_up if self.kind == "findable" else None,
            idempotent=idempotent,
            compensate=undo if self.undoable else None,
            scope="project" if self.reach == "project" else "run",
        )

    def result(self, data, run_id):
        return f"made {self.key(data, run_id)}"


@dataclass
class Delegate(Act):
    agent: str
    script: Any  # a `cast.Script`
    count: int

    def is_doomed(self, data):
        return any(map(self.script.is_doomed, self._inputs(data)))

    def _inputs(self, data):
        return [{"script": self.script.name, "from": fingerprint(data), "part": part} for part in range(self.count)]

    async def play(self, data, ctx, times):
        return await ctx.delegate_all([(self.agent, each) for each in self._inputs(data)])

    def result(self, data, run_id):
        return [self.script.result(each, run_id) for each in self._inputs(data)]
