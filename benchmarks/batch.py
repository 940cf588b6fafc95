"""The batch example at full size, killed halfway and resumed: python -m benchmarks.batch [--rows N] [--fleet]

It fails if a finished batch is repeated, a row has no result, or a process passes 300 MB. It needs Linux's /proc.
"""

import argparse
import csv
import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil
import yaml

from tests.servers import clean_environment

EXAMPLE = Path(__file__).parents[1] / "examples" / "batch"
MOST_MB = 300
WAYBILL = [sys.executable, "-P", "-m", "waybill"]
COMMAND = [*WAYBILL, "batch", "job.yaml", "many.csv", "--column", "text", "--to", "out.csv", "--id", "big", "--json"]
# The example's agents, each of which first writes down what it was asked.
WATCHED = """
import json, labellers

def note(ctx, agent, batch):
    with open("calls.jsonl", "a") as file:
        file.write(json.dumps([ctx.run_id, ctx.step_id, agent, [item["id"] for item in batch["items"]]]) + "\\n")

def rules(batch, ctx):
    note(ctx, "rules", batch)
    return labellers.rules(batch)

def bayes(batch, ctx):
    note(ctx, "bayes", batch)
    return labellers.bayes(batch, ctx)
"""


class Trial:
    def __init__(self, folder: Path, rows: int) -> None:
        self.folder, self.rows = folder, rows
        self.variables: dict[str, str] = {}
        self.services: dict[str, int] = {}
        self.peaks: dict[str, float] = {}
        shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".waybill", "*.csv"))
        (folder / "watched.py").write_text(WATCHED)
        (folder / "calls.jsonl").touch()
        job = (folder / "job.yaml").read_text().replace('"labellers:', '"watched:')
        (folder / "job.yaml").write_text(job)
        self.agents = yaml.safe_load(job)["agents"]
        with (folder / "many.csv").open("wb") as file:
            subprocess.run([sys.executable, folder / "generate.py", str(rows)], stdout=file, check=True)

    def join_fleet(self, stack: ExitStack) -> None:
        from benchmarks.servers import Servers
        from tests.fleet import Fleet

        urls = stack.enter_context(Servers(None, None, None)).fleet_urls()
        fleet = stack.enter_context(Fleet(self.folder, *urls, self.agents, lease_seconds=10))
        fleet.scale(orchestrators=1, workers=1)
        self.services = {"orchestrator": fleet.orchestrators[0].process.pid, "worker": fleet.workers[0].process.pid}
        self.variables = {"WAYBILL_URL": fleet.api_urls()[0], "WAYBILL_TOKEN": fleet.token}

    def run(self, name: str, kill_when: Callable[[], bool] = lambda: False) -> tuple[int, float]:
        """The command's exit status and seconds."""
        began, environment = time.monotonic(), clean_environment(**self.variables)
        with (self.folder / "summary.json").open("wb") as out:
            process = subprocess.Popen([*COMMAND, "--quiet"], cwd=self.folder, env=environment, stdout=out)
        try:
            while process.poll() is None:
                self._note_peaks({name: process.pid} | self.services)
                if kill_when():
                    break
                time.sleep(0.1)
        finally:
            process.kill()
        return process.wait(), time.monotonic() - began

    def _note_peaks(self, parents: dict[str, int]) -> None:
        """The kernel's own high-water mark, so only a process's last moment can be missed."""
        for name, parent in parents.items():
            with suppress(psutil.Error, OSError):
                children = [child.pid for child in psutil.Process(parent).children(recursive=True)]
                for role, pid in [(name, parent), *(("largest agent process", pid) for pid in children)]:
                    if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text()):
                        self.peaks[role] = max(self.peaks.get(role, 0), round(int(found[1]) * 1024 / 1e6, 1))

    def calls(self) -> list[Any]:
        return [json.loads(line) for line in (self.folder / "calls.jsonl").read_text().split("\n")[:-1]]

    def finished_steps(self) -> set[tuple[str, str]]:
        finished, environment = set(), clean_environment(**self.variables)
        for run in {run for run, *_ in self.calls()}:
            shown = subprocess.check_output([*WAYBILL, "status", run, "--json"], cwd=self.folder, env=environment)
            steps = json.loads(shown)["steps"].items()
            finished |= {(run, name) for name, step in steps if "[" in name and step["state"] in ("DONE", "VERIFIED")}
        return finished


def measure(trial: Trial) -> dict[str, Any]:
    # The log grows by 16 bytes an item. Rules see every row, and the classifier about two thirds: so this is the
    # middle of the second stage.
    halfway = trial.rows * 16 * 1.3
    killed, before = trial.run("command, until killed", lambda: (trial.folder / "calls.jsonl").stat().st_size > halfway)
    finished = trial.finished_steps()
    resumed, after = trial.run("command, resumed")
    if (killed, resumed) != (-9, 0):
        sys.exit(f"the command ended with {killed} and then {resumed}, not with -9 and 0")
    calls = trial.calls()
    asks = Counter((agent, item) for _, _, agent, items in calls for item in items)
    repeated = {(run, step) for run, step, agent, items in calls if any(asks[agent, item] > 1 for item in items)}
    with (trial.folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        statuses = Counter(row["status"] for row in csv.DictReader(file))
    return {
        "data_mb": round((trial.folder / "many.csv").stat().st_size / 1e6, 1),
        "texts": json.loads((trial.folder / "summary.json").read_text())["texts"],
        "rows": statuses,
        "batches": len({(run, step) for run, step, *_ in calls}),
        "finished_at_the_kill": len(finished),
        "finished_and_repeated": len(repeated & finished),
        "cut_short_and_repeated": len(repeated - finished),
        "seconds": [round(before, 1), round(after, 1)],
        "peak_rss_mb": trial.peaks,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--fleet", action="store_true", help="on servers of its own, with one worker")
    options = parser.parse_args()
    with ExitStack() as stack:
        trial = Trial(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="waybill-batch-"))), options.rows)
        if options.fleet:
            trial.join_fleet(stack)
        figures = measure(trial)
    print(json.dumps(figures, indent=1))
    faults = {
        "a finished batch was repeated": figures["finished_and_repeated"],
        "a row has no result": figures["rows"]["labelled"] + figures["rows"]["abstained"] != options.rows,
        f"a process passed {MOST_MB} MB": max(trial.peaks.values()) > MOST_MB,
    }
    sys.exit("; ".join(fault for fault, is_met in faults.items() if is_met) or None)


if __name__ == "__main__":
    main()
