"""Waybill, embedded and as a fleet, driven through the client that its commands use."""

import asyncio
import json
import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import uvloop
from waybill.cli.execution import tune_collector
from waybill.contracts.receipt import RunState
from waybill.core.graph import Graph
from waybill.files import load_team, parse_plan
from waybill.operations.client import Client
from waybill.operations.team_file import TeamFile
from waybill.settings import Settings

from benchmarks.workloads import WrongResult
from tests.cli.support import TOKEN, Project

T = TypeVar("T")

MODES = ("embedded", "fleet")
GATED_SLOTS = 128  # each holds a process
FLEET_PROJECT = "benchmark"  # apart from whatever else is on servers that are already running
# A cache of our own works even where the installation is read-only.
BYTECODE = Path(__file__).with_name("__pycache__") / "commands"


@dataclass(frozen=True)
class Setup:
    concurrency: int = 1024  # so that, like Restate, it has all of a workload's steps under way
    orchestrators: int = 1
    workers: int = 1
    submit: str = "batch"
    has_gate: bool = False


class Waybill:
    def __init__(self, clients: list[Client], setup: Setup, pids: dict[str, list[int]]) -> None:
        """There is a client for each orchestrator. `pids` are the services', by their role."""
        self.clients, self._setup, self.pids = clients, setup, pids

    async def chains(self, starts: list[int], depth: int) -> list[int]:
        size = -(-len(starts) // len(self.clients))
        shares = [[{"start": start} for start in starts[at : at + size]] for at in range(0, len(starts), size)]
        runs = (
            self._run(client, chain_plan(depth), share) for client, share in zip(self.clients, shares, strict=False)
        )
        return [output for outputs in await asyncio.gather(*runs) for output in outputs]

    async def wide(self, width: int) -> int:
        return (await self._run(self.clients[0], wide_plan(), [{"values": list(range(width))}]))[0]

    async def _run(self, client: Client, graph: Graph, inputs: list[dict[str, Any]]) -> list[int]:
        if self._setup.submit == "batch":
            run_ids = await client.submit_many(graph, inputs)
        else:
            run_ids = await asyncio.gather(*(client.submit(graph, each) for each in inputs))
        results = await client.wait_many(run_ids)
        for result in results:
            if result.state != RunState.COMPLETED:
                raise WrongResult(f"run {result.id} is {result.state}: {result.error or result.questions}")
        return [result.output for result in results]


@cache
def chain_plan(depth: int) -> Graph:
    sources = ["inputs.start", *(f"steps.s{number}.output" for number in range(depth - 1))]
    steps = [{"id": f"s{at}", "agent": "step", "input": "{{ " + source + " }}"} for at, source in enumerate(sources)]
    return parse_plan({"inputs": {"start": {"type": "number"}}, "steps": steps})


@cache
def wide_plan(agent: str = "step") -> Graph:
    parts = {"id": "parts", "agent": agent, "for_each": "{{ inputs.values }}"}
    join = {"id": "join", "agent": "join", "input": "{{ steps.parts.output }}"}
    return parse_plan({"inputs": {"values": {"type": "json"}}, "steps": [parts, join]})


def _agents(setup: Setup) -> dict[str, Any]:
    return {
        "step": {"python": "bench_agents:step", "concurrency": setup.concurrency},
        "join": {"python": "bench_agents:join"},
        **({"gated": {"python": "bench_agents:gated", "concurrency": GATED_SLOTS}} if setup.has_gate else {}),
    }


def as_the_command_does(work: Coroutine[Any, Any, T]) -> T:
    """On the event loop, and with the collector's settings, that `waybill` itself has."""
    tune_collector()
    return uvloop.run(work)


@contextmanager
def team_folder(setup: Setup, team: dict[str, Any] | None = None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="waybill-bench-") as name:
        folder = Path(name)
        shutil.copy(Path(__file__).with_name("bench_agents.py"), folder)
        (folder / "waybill.yaml").write_text(json.dumps(team or {"agents": _agents(setup)}))
        yield folder


@asynccontextmanager
async def running(setup: Setup, folder: Path, fleet_urls: tuple[str, str, str] | None = None) -> AsyncIterator[Waybill]:
    """Embedded, unless the URLs of a database, a broker and Redis are given."""
    async with _fleet(setup, folder, fleet_urls) if fleet_urls else _embedded(setup, folder) as system:
        yield system


@asynccontextmanager
async def _embedded(setup: Setup, folder: Path) -> AsyncIterator[Waybill]:
    from waybill.operations.embedded import embedded

    path = folder / "waybill.yaml"
    defaults = Settings.model_construct(home=folder / ".waybill")  # it does not read the environment
    async with embedded(defaults, TeamFile(load_team(path), path)) as client:
        yield Waybill([client], setup, {"process": [os.getpid()]})


@asynccontextmanager
async def up(setup: Setup, folder: Path) -> AsyncIterator[Waybill]:
    """Like embedded, but in a process of its own."""
    from waybill.operations.remote import remote

    with serving(folder) as (project, pid):
        async with remote(project.url, TOKEN) as client:
            yield Waybill([client], setup, {"up": [pid]})


@contextmanager
def serving(folder: Path) -> Iterator[tuple[Project, int]]:
    """`waybill up`, with the folder's team."""
    team = (folder / "waybill.yaml").read_text()
    project = Project(folder)
    project.variables["PYTHONPYCACHEPREFIX"] = BYTECODE
    project.write("waybill.yaml", team)
    try:
        process = project.serve("up")
        yield project, process.pid
        process.terminate()
        process.wait()
    finally:
        project.close()


@asynccontextmanager
async def _fleet(setup: Setup, folder: Path, urls: tuple[str, str, str]) -> AsyncIterator[Waybill]:
    from waybill.operations.remote import remote

    from tests.fleet import Fleet

    lease_seconds = Settings.model_fields["lease_seconds"].default  # the harness would shorten it
    async with AsyncExitStack() as stack:
        fleet = Fleet(folder, *urls, _agents(setup), lease_seconds=lease_seconds, project=FLEET_PROJECT)
        stack.enter_context(fleet).scale(orchestrators=setup.orchestrators, workers=setup.workers)
        clients: list[Client] = [await stack.enter_async_context(remote(url, fleet.token)) for url in fleet.api_urls()]
        roles = {"orchestrator": fleet.orchestrators, "worker": fleet.workers}
        yield Waybill(clients, setup, {role: [each.process.pid for each in roles[role]] for role in roles})
