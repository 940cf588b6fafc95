"""A whole fleet in one thread. With no faults added, every message arrives, in order, after two milliseconds."""

import sys
from collections import defaultdict
from contextlib import ExitStack
from itertools import count
from random import Random
from unittest.mock import patch

from pydantic_core import from_json
from waybill.contracts import topology
from waybill.contracts.errors import Unavailable
from waybill.contracts.plan import Plan
from waybill.contracts.team import AgentSpec, Team
from waybill.core.commands import Adopt, Answer, Cancel, Replan, Submit
from waybill.core.graph import compile_plan
from waybill.core.state import task_id
from waybill.ledger import Ledger, rows
from waybill.orchestrator import hearing

from tests.simulator.clock import Clock, finish
from tests.simulator.invariants import CHECKERS, Violation
from tests.simulator.network import LATENCY_SECONDS, PROJECT, Network, Trap
from tests.simulator.orchestrator import Orchestrator
from tests.simulator.outside import Outside
from tests.simulator.storage import Artifacts, Database
from tests.simulator.worker import Worker

PATIENCE_SECONDS = 300


class World:
    """A context manager. `agents` maps each name to its function, or to that and a dict of its settings.

    `limits` replaces constants such as PAGE_STEPS. Invariants are checked throughout; `check` adds the last ones.
    """

    def __init__(self, agents, *, workers=1, orchestrators=1, lease_seconds=2.5, limits=None, seed=0):
        self.random = Random(seed)
        self.clock = Clock()
        self.lease_seconds = lease_seconds
        self.limits = limits or {}
        self.database = Database.empty()
        self.ledger = Ledger(self.database, PROJECT)
        self.artifacts = Artifacts()
        self.outside = Outside(self)
        self.network = Network(self)
        self.networks = [self.network]
        self.orchestrators, self.workers, self.executions = [], [], []  # the dead ones too
        self.traps = []
        self.delays = lambda message: (LATENCY_SECONDS,)  # one for each copy that arrives
        self.outcomes = {}  # by run; None until it ends
        self.graphs = {}  # by run
        self.receipts = []  # as dicts, in the order of their commits
        self._listeners = defaultdict(list)
        self._numbers = count(1)
        self._patches = ExitStack()
        self.checkers = {kind: self.observe(kind(self)) for kind in CHECKERS}
        declared = {name: each if isinstance(each, tuple) else (each, {}) for name, each in agents.items()}
        self.functions = {name: function for name, (function, _) in declared.items()}
        self.apply_team({name: AgentSpec(python=f"agents:{name}", **more) for name, (_, more) in declared.items()})
        for _ in range(orchestrators):
            self.add_orchestrator()
        for _ in range(workers):
            self.add_worker()

    def __enter__(self):
        self._patches.enter_context(patch.object(hearing, "time", self.clock))
        for name, value in self.limits.items():
            holders = [each for at, each in sys.modules.items() if at.startswith("waybill.") and name in vars(each)]
            assert holders, f"there is no limit {name}"
            for module in holders:
                self._patches.enter_context(patch.object(module, name, value))
        return self

    def __exit__(self, *_):
        for execution in self.executions:
            execution.close()
        self._patches.close()
        self.database.give_back()

    # Observers

    def observe(self, observer, *, first=False):
        """Its method `on_NAME` is called for each `emit("NAME", ...)`."""
        for name in dir(observer):
            if name.startswith("on_"):
                listeners = self._listeners[name[3:]]
                listeners.insert(0 if first else len(listeners), getattr(observer, name))
        return observer

    def emit(self, name, *about):
        for listener in self._listeners[name]:
            listener(*about)

    def committed(self, orchestrator, items, commit):
        self.graphs |= {it.run_id: it.graph for it in items if isinstance(it, Submit | Replan) and not commit.refusals}
        for run_id, run in commit.changes.runs.items():
            if run.plan_hash in commit.changes.graphs:  # the core makes some versions itself
                self.graphs[run_id] = commit.changes.graphs[run.plan_hash]
        self.emit("commit", orchestrator, items, commit)
        for stored in commit.changes.receipts:
            receipt = from_json(stored.body)
            self.receipts.append(receipt)
            self.emit("receipt", task_id(receipt["run_id"], receipt["step_id"] or ""), receipt)
        self.outcomes |= {run_id: run.outcome for run_id, run in commit.changes.runs.items()}

    def choose(self, options):
        return options[0] if len(options) == 1 else self.random.choice(options)

    # Processes

    def add_orchestrator(self):
        self.orchestrators.append(Orchestrator(self, self.network, f"o{next(self._numbers)}"))
        self.emit("joined", self.orchestrators[-1])
        return self.orchestrators[-1]

    def add_worker(self, only=None, network=None):
        self.workers.append(Worker(self, network or self.network, f"w{next(self._numbers)}", only))
        self.emit("joined", self.workers[-1])
        return self.workers[-1]

    def add_embedded(self):
        """An orchestrator and a worker, with a broker of their own. `crash_embedded` ends them together."""
        self.networks.append(network := Network(self))
        name = f"e{next(self._numbers)}"
        self.orchestrators.append(process := Orchestrator(self, network, name, driver=name, team=self.team))
        self.emit("joined", process)
        self.add_worker(network=network)
        return process

    def crash_embedded(self, process):
        for each in [*self.orchestrators, *self.workers]:
            if each.alive and each.network is process.network:
                each.crash()

    def apply_team(self, agents, **settings):
        """Workers learn of it by their `serve`. `settings` are the team's `policy` and `limits`."""
        team = Team(agents=agents, **settings)
        finish(self.ledger.teams.apply(team, self.clock.time()))
        self.team = team

    def change_agent(self, name, **settings):
        changed = AgentSpec(**self.team.agents[name].model_dump() | settings)
        self.apply_team(self.team.agents | {name: changed}, limits=self.team.limits, policy=self.team.policy)

    # Commands, which raise Refused or Unavailable

    def command(self, command, through=None):
        if not (active := [each for each in ([through] if through else self.orchestrators) if each.active]):
            raise Unavailable("no orchestrator answers")
        for refusal in self.choose(active).commit([command]).refusals.values():
            raise refusal

    def submit(self, plan, run_id="r", *, through=None, **inputs):
        """A plan, or just its steps."""
        graph = compile_plan(Plan.model_validate({"steps": plan} if isinstance(plan, list) else plan))
        values = {name: self.artifacts.keep(data) for name, data in inputs.items()}
        self.command(Submit(run_id, graph, values, through.driver if through else ""), through)

    def answer(self, step_id, text, run_id="r"):
        self.command(Answer(run_id, step_id, text))

    def cancel(self, run_id="r"):
        self.command(Cancel(run_id))

    def adopt(self, process, run_id="r"):
        self.command(Adopt(run_id, process.driver, self.run(run_id).driver), process)

    # Time

    def wait(self, seconds):
        limit = self.clock.awake + seconds
        while self.clock.step(limit):
            pass

    def until(self, condition, seconds=PATIENCE_SECONDS):
        limit = self.clock.awake + seconds
        while not (result := condition()):
            if not self.clock.step(limit):
                waiting = self.database.rows("SELECT task_id, state, lane FROM steps WHERE body NOT LIKE '%closed%'")
                raise Violation("progress", f"still waiting after {seconds} s; open steps: {waiting}")
        return result

    def finish(self, run_id="r"):
        """Waits for the run to end, and returns how it did."""
        return self.until(lambda: self.outcomes.get(run_id))

    def question(self, step_id, run_id="r"):
        """Waits until the step, or the decision that it awaits, asks a person."""

        def asked():
            step = self.step(step_id, run_id)
            return step and (step.question or (step.awaits and self.step(step.awaits, run_id).question))

        return self.until(asked)

    def sleep(self, seconds, *, visibly=True):
        """The whole machine is suspended."""
        self.clock.sleep(seconds, visibly=visibly)
        self.emit("fault", "machine sleeps", f"{seconds:g} s")

    def check(self):
        """Waits until all runs have ended and all workers are idle, and then checks what must hold in the end."""
        self.until(lambda: all(self.outcomes.values()))
        self.until(lambda: not any(worker.protocol.attempts for worker in self.workers if worker.alive))
        self.emit("end")

    # Messages by hand

    def trap(self, *kinds, step=None):
        """A context manager: a list that gathers these envelopes, which are not delivered."""
        return Trap(self, kinds, step)

    def catch(self, kind, step=None):
        """Waits for the next such envelope, and keeps it from arriving."""
        with self.trap(kind, step=step) as caught:
            return self.until(lambda: caught)[0]

    def deliver(self, *messages):
        """In this order, and with time for what follows at once."""
        for message in messages:
            self.network.arrive(message)
        self.wait(10 * LATENCY_SECONDS)

    def mailbox(self, agent):
        return self.network.mailboxes[topology.mailbox(PROJECT, agent)]

    # What is stored, and what really ran

    def run(self, run_id="r"):
        return rows.read_run(self.database.rows("SELECT body FROM runs WHERE id = ?", run_id)[0][0])

    def step(self, step_id="", run_id="r"):
        query = "SELECT body FROM steps WHERE project = ? AND task_id = ?"
        found = self.database.rows(query, PROJECT, task_id(run_id, step_id))
        return rows.read_step(found[0][0]) if found else None

    def steps(self, run_id="r"):
        return {step.id: step for step in finish(self.ledger.history.snapshot(run_id)).steps}

    def output(self, step_id="", run_id="r"):
        value = self.step(step_id, run_id).output
        return value and self.artifacts.load(value)

    def story(self, step_id, run_id="r"):
        """The kinds of the step's receipts."""
        return [each["kind"] for each in self.receipts if (each["run_id"], each["step_id"] or "") == (run_id, step_id)]

    def ran(self, step_id, run_id="r"):
        return [each for each in self.executions if each.task_id == task_id(run_id, step_id)]

    def dead_letters(self):
        return finish(self.ledger.dead_letters.list())
