import asyncio

import psutil
from waybill.contracts.calls import CallAnswer
from waybill.contracts.envelope import Request, RequestBody

from tests.waiting import first_true

GO = CallAnswer(outcome="go")


class Job:
    """Stands in for the worker. `answers` are given first; after them it acts as a small journal."""

    epoch = 7

    def __init__(self, data=None, *, value=None, answers=(), journal=None, **body):
        self.request = Request.model_construct(
            project="default",
            run_id="r1",
            step_id="s1",
            input_ref=value or {"data": data},
            body=RequestBody.model_construct(attempt=2, **body),
        )
        self.answers = list(answers)
        self.journal = {} if journal is None else journal
        self.calls = []
        self.usage = []
        self.records = {}
        self.outputs = asyncio.Queue()
        self.progress = asyncio.Queue()

    async def call(self, call):
        self.calls.append(call)
        if self.answers:
            return self.answers.pop(0)
        key = (call.op.split(".")[0], call.key)
        if call.op == "delegate":
            self.progress.put_nowait("delegated")
            await asyncio.Event().wait()
        if getattr(call, "value", None) is not None:
            self.journal[key] = call.value
        if key in self.journal:
            return CallAnswer(outcome="recorded", value=self.journal[key])
        return GO if call.op == "effect.begin" else CallAnswer(outcome="absent")

    def add_usage(self, **amounts):
        self.usage.append(amounts)

    def set_progress(self, text):
        self.progress.put_nowait(text)

    def set_output(self, tail):
        self.outputs.put_nowait(tail)

    def add_record(self, name, file):
        self.records[name] = file


async def output_of(agent, data=None, **job):
    return output(await agent.run(Job(data, **job)))


def output(outcome):
    assert hasattr(outcome, "output"), outcome
    return outcome.output["data"]


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def until(condition):
    """For what gives no signal: a file appearing, or the end of a process that is not our child."""
    await first_true(condition, 20)
