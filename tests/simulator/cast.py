"""The simulated agents. A step's input names a script, and its output is a function of that input alone."""

from collections import Counter
from dataclasses import dataclass, field, replace

from waybill.contracts.limits import MAX_INLINE_BYTES

from tests.simulator.scripts import Act, fingerprint


@dataclass
class Script:
    name: str
    acts: list[Act] = field(default_factory=list)
    large: bool = False
    verdict: bool | None = True  # what a judge or a person says of it
    consent: bool | None = True  # what a person says to its risk
    drafts: tuple[int, ...] = ()  # what marks the output of each round before the good one

    def is_doomed(self, data):
        return any(act.is_doomed(data) for act in self.acts)

    def output(self, data, results):
        number = fingerprint([data, results])
        padding = {"padding": "x" * MAX_INLINE_BYTES} if self.large else {}
        return {"n": number, "list": list(range(number % 4)), **padding}

    def result(self, data, run_id):
        return self.output(data, [act.result(data, run_id) for act in self.acts])


class Cast:
    """The functions of the simulated agents."""

    def __init__(self):
        self.scripts = {}
        self._times = Counter()

    def new_script(self, like=None):
        name = f"script{len(self.scripts)}"
        script = replace(like, name=name) if like else Script(name)
        self.scripts[script.name] = script
        return script

    async def work(self, data, ctx):
        script, results = self.scripts[data["script"]], []
        for place, act in enumerate(script.acts):
            here = ctx.run_id, ctx.step_id, place
            self._times[here] += 1
            results.append(await act.play(data, ctx, self._times[here] - 1))
        drafts = script.drafts
        if review := ctx.review:  # a plan version counts rounds afresh, even from a draft that it kept
            drafts = drafts[max(review.round - 1, review.previous.get("draft", len(drafts))) :]
        return script.output(data, results) | ({"draft": drafts[0]} if drafts else {})

    async def judge(self, data, ctx):
        ctx.usage(tokens=5)
        await ctx.sleep(0.1)
        if "options" in data:
            return ctx.execution.world.choose(["skip", "abort", "retry", "accept", "accept", "who knows"])
        verdict = "draft" not in data["output"] and self.scripts[data["input"]["script"]].verdict
        return "it looks fine" if verdict is None else {"pass": verdict, "findings": [] if verdict else ["it is wrong"]}
