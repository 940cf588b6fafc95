"""Judges each run by the agents' own files and its plan's arithmetic, and holds its receipts against them."""

from collections import Counter, defaultdict
from typing import NamedTuple

from tests.fleet.facts import Lines
from tests.fleet.services import FAULT_IN_LOG

CHECKS = (
    "steps lost",
    "results accepted twice",
    "attempts started twice",
    "effects repeated",
    "effects lost",
    "runs stuck",
    "wrong outputs",
    "replays that differ",
    "errors logged",
)


class Use(NamedTuple):
    """An attempt was given the result that this step made under this epoch."""

    run: str
    step: str
    epoch: int


def check(fleet, jobs):
    """For each check, the cases that break it."""
    found = {name: [] for name in CHECKS}
    uses = Lines(fleet.folder / "uses", Use)
    for run, job in jobs.items():
        for name, case in _check_run(fleet, run, job, uses.read(run)):
            found[name].append(f"{run}: {case}")
    for name, service in fleet.services.items():
        found["errors logged"] += [
            f"{name}: {line}" for line in service.log().splitlines() if FAULT_IN_LOG.search(line)
        ]
    return found


def _check_run(fleet, run, job, uses):
    status = fleet.api.call("status", run_id=run, steps=False)
    if status["state"] in ("RUNNING", "BLOCKED"):
        waits = {name: each["reason"] for name, each in fleet.api.status(run)["steps"].items() if not each["final"]}
        yield "runs stuck", f"{status['state']} {status['questions']} {waits}"
    elif status["state"] != "COMPLETED" or status["output"]["sum"] != job.total:
        yield "wrong outputs", f"{status['state']} with {status['error'] or status['output']}, not a sum of {job.total}"
    if differences := fleet.api.call("replay", run_id=run)["differences"]:
        yield "replays that differ", differences

    started, accepted, used = defaultdict(list), defaultdict(list), defaultdict(set)
    for start in fleet.facts.starts(run):
        started[start.step].append(start.epoch)
    for receipt in fleet.api.receipts(run):
        if receipt["state"] == "DONE":
            accepted[receipt["step_id"]].append(receipt["owner_epoch"])
    for use in uses:
        used[use.step].add(use.epoch)
    for step in {*job.executed, *started}:
        epochs, results = started[step], accepted[step]
        if not results or results[0] not in epochs:
            yield "steps lost", f"{step} started under {epochs}, and was done under {results}"
        elif len(results) > 1 or used[step] - {*results} or max(epochs) > results[0] or step not in job.executed:
            yield "results accepted twice", f"{step} started under {epochs}, done under {results}, used {used[step]}"
        if len(set(epochs)) < len(epochs):
            yield "attempts started twice", f"{step} started under {epochs}"

    made, wanted = Counter(fleet.facts.effect_keys(run)), Counter(job.effects)
    yield from (("effects repeated", key) for key in (made - wanted).elements())
    yield from (("effects lost", key) for key in wanted - made)
