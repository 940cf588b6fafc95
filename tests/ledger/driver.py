"""Takes runs through real writers and the worker's real protocol, one commit at a time, with no broker or process."""

from collections import Counter
from itertools import cycle
from uuid import uuid4

from waybill.agents.base import Succeeded, Unsuccessful
from waybill.contracts.calls import BeginEffect, EndEffect, SaveCheckpoint
from waybill.contracts.plan import Plan
from waybill.contracts.team import Team
from waybill.contracts.topology import Speaker
from waybill.contracts.wire import unpack
from waybill.core.commands import Submit
from waybill.core.events import Due
from waybill.core.graph import compile_plan
from waybill.orchestrator.writer import Incoming, Writer
from waybill.worker.protocol import WorkerProtocol

LEASE_SECONDS = 10
DERIVED_TABLES = ("plans", "runs", "steps", "calls")
TABLES = (*DERIVED_TABLES, "projects", "teams", "paces", "schedules", "receipts", "inbox", "outbox", "dead_letters")
TABLES += ("job_runs", "job_answers", "commits", "tokens", "actions", "grants", "origin")
TEAM = Team(agents={name: {"python": f"agents:{name}", "concurrency": 100} for name in ("echo", "send", "fail")})

CHAIN = {
    "steps": [
        {"id": "first", "agent": "echo", "input": "a"},
        {"id": "second", "agent": "echo", "input": "{{ steps.first.output }}b"},
    ]
}
VARIED = {
    "steps": [
        {"id": "list", "agent": "echo", "input": [1, 2, 3], "accept": [{"expect": "{{ output | length == 3 }}"}]},
        {"id": "mail", "agent": "send", "for_each": "{{ steps.list.output }}", "input": {"key": "k{{ item }}"}},
        {"id": "broken", "agent": "fail", "input": "no luck", "on_failure": "continue"},
        {"id": "again", "agent": "send", "input": {"key": "k2"}},
    ],
    "output": ["{{ steps.mail.output }}", "{{ steps.again.output }}"],
}
VARIED_OUTPUT = [["sent k1", "sent k2", "sent k3"], "sent k2"]


def submit(run_id, plan=CHAIN):
    return Submit(run_id, compile_plan(Plan.model_validate(plan)), {})


def new_writer(ledger):
    return Writer(ledger, name=uuid4().hex[:16], lease_seconds=LEASE_SECONDS, driver="", team=TEAM)


async def query(ledger, text, *arguments):
    async with ledger.database.writing() as session:
        return [tuple(row) for row in await session.fetch(text, *arguments)]


async def dump(ledger, tables=TABLES):
    return {table: sorted(await query(ledger, f"SELECT * FROM {table}"), key=repr) for table in tables}


class Driver:
    """The writers take turns. It is also the host of one worker."""

    def __init__(self, *ledgers):
        self.ledger = ledgers[0]
        self.now = 1_800_000_000.0
        self.starts = Counter()
        self.effects = []
        self.reports = []  # from the worker, and not yet committed
        self.committed = []
        self._writers = cycle([new_writer(ledger) for ledger in ledgers])
        self.worker = WorkerProtocol(self.ledger.project, f"worker-{uuid4().hex[:8]}", LEASE_SECONDS, self)
        self._calling = {}
        for agent, spec in TEAM.agents.items():
            self.worker.roster.add(agent, spec)

    async def commit(self, *items):
        self.now += 1
        commit = await next(self._writers).commit(items, self.now)
        for parcel in commit.parcels:
            for opened in unpack(parcel.message):
                self.worker.receive(opened.envelope)
        return commit

    async def advance(self):
        """Commits one report or timer. False once there is none."""
        if self.reports:
            assert not (await self.commit(self.reports[0])).refusals
            self.committed.append(self.reports.pop(0))
            return True
        due = [Due(task) for at, task in (await self.ledger.upkeep.survey("", None)).timers if at <= self.now]
        if due:
            await self.commit(*due)
        return bool(due)

    async def finish(self, run_id):
        while await self.advance():
            pass
        run, (root, *_) = await self.ledger.history.snapshot(run_id)
        assert run.state == "COMPLETED"
        return root.output["data"]

    async def run(self, run_id, plan=CHAIN):
        assert not (await self.commit(submit(run_id, plan))).refusals
        return await self.finish(run_id)

    def _act(self, agent, data):
        """An agent: it yields its calls, and returns its outcome."""
        if agent == "fail":
            return Unsuccessful("error", data)
        if agent == "echo":
            return Succeeded({"data": data}, summary=data if isinstance(data, str) else None)
        effect = {"key": data["key"], "shared": data.get("shared", False)}
        answer = yield BeginEffect(**effect)
        if answer.outcome == "recorded":
            return Succeeded(answer.value)
        assert answer.outcome == "go"
        self.effects.append(data["key"])
        result = {"data": f"sent {data['key']}"}
        yield EndEffect(**effect, outcome="done", value=result)
        yield SaveCheckpoint(key="state", value=result)
        return Succeeded(result)

    def _resume(self, attempt, agent, answer):
        try:
            self._calling[self.worker.call(attempt, agent.send(answer))] = attempt, agent
        except StopIteration as end:
            self.worker.finish(attempt, end.value)

    def start(self, attempt):
        self.starts[attempt.request.task_id] += 1
        self._resume(attempt, self._act(attempt.agent, attempt.request.input_ref["data"]), None)

    def answer(self, message_id, answer):
        self._resume(*self._calling.pop(message_id), answer)

    def stop(self, attempt):
        self.worker.finish(attempt, None)

    def send(self, payload):
        (opened,) = unpack(payload)
        self.reports.append(Incoming(*opened, Speaker()))

    def slot_freed(self, agent):
        pass

    def clock(self):
        return 0.0

    def time_of_day(self):
        return self.now
