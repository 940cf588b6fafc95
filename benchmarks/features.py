"""Each feature through each interface that has it, on a small and a large input."""

import csv
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from waybill import check_export

from benchmarks import bench_agents, repository
from benchmarks.batch import EXAMPLE
from benchmarks.console import WATCH
from benchmarks.interfaces import Cli, Http, Mcp, Plan, Python
from benchmarks.systems import Setup, serving, team_folder
from benchmarks.workloads import expect
from tests.cli.support import TOKEN
from tests.console.chromium import chromium

FILES = {"small": 100, "large": 20_000}
MB = 10**6
TEAM = {
    "repos": {name: {"url": f"{name}.git"} for name in FILES},
    "policy": {"approve": []},
    "agents": {
        **{name: {"python": f"bench_agents:{name}"} for name in ("step", "join", "text", "length", "checker")},
        "shell": {"command": ["sh", "-c", "read n; echo $((n + 1))"], "output": "json"},
        "editor": {"command": ["sh", "-c", "cat > edit.txt; cat edit.txt"], "capabilities": ["read", "edit"]},
        "tests": {"command": ["test", "-s", "edit.txt"]},
    },
}


def fan_out(count: int, agent: str = "step", **options: Any) -> Plan:
    parts = {"id": "parts", "agent": agent, "for_each": list(range(count)), **options}
    return {"steps": [parts, {"id": "join", "agent": "join", "input": "{{ steps.parts.output }}"}]}


def total(count: int) -> int:
    return count * (count + 1) // 2


class Features:
    def __init__(self, stack: ExitStack) -> None:
        self._folder = stack.enter_context(team_folder(Setup(), TEAM))
        project, _ = stack.enter_context(serving(self._folder))
        self._url, self._cli = project.url, Cli(project)
        self._interfaces: dict[str, Any] = {
            "CLI": self._cli,
            "Python": Python(stack, self._folder, {"own": bench_agents.step}),
            "HTTP": Http(stack, project.url),
            "MCP": Mcp(stack, project.url),
        }
        self._browser = stack.enter_context(chromium())
        self._run_ids: dict[tuple[str, str], str] = {}
        self.ms: defaultdict[str, dict[str, float]] = defaultdict(dict)
        for name, interface in self._interfaces.items():
            expect("the warm-up", interface.run(f"first-{name}", fan_out(1)), 1)

    def _time(self, row: str, column: str, work: Callable[[], Any], expected: Any) -> None:
        began = time.perf_counter()
        given = work()
        self.ms[row][column] = 1000 * (time.perf_counter() - began)
        expect(f"{row} ({column})", given, expected)

    def _run(self, row: str, plan: Plan, expected: Any, only: str | None = None) -> None:
        for name in [only] if only else self._interfaces:
            run_id = self._run_ids[row, name] = f"r{len(self._run_ids)}"
            self._time(row, name, partial(self._interfaces[name].run, run_id, plan), expected)
        if not only:
            address = f"{self._url}/#/runs/{self._run_ids[row, 'HTTP']}/graph"
            with self._browser.new_context() as context:
                context.add_init_script(WATCH % (TOKEN, ".box"))
                page = context.new_page()
                page.goto(address, wait_until="commit")
                self.ms[row]["Console"] = page.evaluate("window.shownAt")

    def _having(self, method: str, row: str) -> list[tuple[str, Callable[..., Any]]]:
        """Each is bound to the run that its interface made for that row."""
        able = {name: getattr(each, method) for name, each in self._interfaces.items() if hasattr(each, method)}
        return [(name, partial(work, self._run_ids[row, name])) for name, work in able.items()]

    def functions(self) -> None:
        for count in (1, 1000):
            self._run(f"Sync functions, {count:,}", fan_out(count), total(count))
            self._run(f"Sync functions in process, {count:,}", fan_out(count, "own"), total(count), only="Python")

    def checks(self) -> None:
        accept = [{"expect": "{{ output > input }}"}, {"schema": {"type": "integer"}}, {"agent": "checker"}]
        for count in (1, 300):
            self._run(f"Steps with three checks, {count}", fan_out(count, accept=accept), total(count))

    def commands(self) -> None:
        for count in (1, 300):
            self._run(f"Command agents, {count}", fan_out(count, "shell"), total(count))

    def outputs(self) -> None:
        for size in (MB, 100 * MB):
            make = {"id": "make", "agent": "text", "input": size}
            read = {"id": "read", "agent": "length", "input": "{{ steps.make.output }}"}
            self._run(f"Output as the result, {size // MB} MB", {"steps": [make]}, "x" * size)
            self._run(f"Output to the next step, {size // MB} MB", {"steps": [make, read]}, size)

    def steering(self) -> None:
        for count in (1, 1000):
            if (row := f"Sync functions, {count:,}") not in self.ms:
                self._run(row, fan_out(count), total(count))
            for name, status in self._having("status", row):
                self._time(f"Status, {count:,}", name, status, "COMPLETED")
            for name, replay in self._having("replay", row):
                self._time(f"Replay, {count:,}", name, replay, True)
            for name, export in self._having("export", row):
                folder = self._folder / f"export-{name}-{count}"
                self._time(f"Export, {count:,}", name, partial(export, folder), None)
                expect("the export's check", check_export(folder).equal, True)
            for name, replan in self._having("replan", row):
                self._time(
                    f"Replan of {count:,} with one more", name, partial(replan, fan_out(count + 1)), total(count + 1)
                )

    def batches(self) -> None:
        folder = self._folder / "batch"
        shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns(".waybill", "*.csv"))
        for rows in (100, 10_000):
            (folder / "in.csv").write_bytes(
                subprocess.check_output([sys.executable, folder / "generate.py", str(rows)])
            )
            self._time(f"Batch, {rows:,} rows", "CLI", partial(self._batch, folder), rows)

    def _batch(self, folder: Path) -> int:
        self._cli.call(
            "batch", "batch/job.yaml", "batch/in.csv", "--column", "text", "--to", "batch/out.csv", "--quiet"
        )
        with (folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
            return sum(row["status"] in ("labelled", "abstained") for row in csv.DictReader(file))

    def repositories(self) -> None:
        for name, files in FILES.items():
            repository.generate(place := self._folder / f"{name}.git", files)
            edit = {"id": "edit", "agent": "editor", "input": "new", "repo": name, "writes": ["edit.txt"]}
            self._run(f"Worktree and commit, {files:,} files", {"steps": [edit]}, "new")
            steps = [edit | {"accept": [{"agent": "tests"}]}, {"id": "land", "agent": "merge", "from": "edit"}]
            row = f"The same, a check and a merge, {files:,} files"
            self._run(row, {"steps": steps, "output": "{{ steps.edit.output }}"}, "new")
            for interface in self._interfaces:
                expect(row, repository.git(place, "show", f"waybill/{self._run_ids[row, interface]}:edit.txt"), "new")


def measure_features(names: list[str]) -> dict[str, dict[str, float]]:
    with ExitStack() as stack:
        features = Features(stack)
        for name in names:
            getattr(features, name)()
        return dict(features.ms)
