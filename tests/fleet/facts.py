"""What agents really did, from the files that they append to. Waybill has no part in these."""

from collections import defaultdict
from typing import NamedTuple

from tests.fleet.waiting import until


class Start(NamedTuple):
    run: str
    step: str
    agent: str
    attempt: int
    epoch: int
    worker: str  # the name of its Service
    pid: int
    at: float


class Effect(NamedTuple):
    run: str
    key: str
    epoch: int


class Lines:
    """A growing file, with a line for each record. Each record names a run."""

    def __init__(self, path, kind):
        self._path, self._kind = path, kind
        self._by_run = defaultdict(list)  # and all of them, under None
        self._offset = 0
        path.touch()

    def read(self, run=None):
        with self._path.open("rb") as file:
            file.seek(self._offset)
            whole, newline, _ = file.read().rpartition(b"\n")
        self._offset += len(whole + newline)
        types = self._kind.__annotations__.values()
        for line in whole.decode().splitlines():
            record = self._kind(*(parse(word) for parse, word in zip(types, line.split(), strict=True)))
            for key in (None, record.run):
                self._by_run[key].append(record)
        return list(self._by_run[run])


class Facts:
    def __init__(self, folder):
        self._starts = Lines(folder / "starts", Start)
        self._effects = Lines(folder / "effects", Effect)
        self._gates = folder / "gates"
        self._gates.mkdir(exist_ok=True)

    def starts(self, run=None, step=None):
        return [each for each in self._starts.read(run) if step in (None, each.step)]

    def effects(self, run=None):
        return self._effects.read(run)

    def effect_keys(self, run):
        return [each.key for each in self.effects(run)]

    def await_starts(self, run, count=1, step=None):
        """Returns the start that made up the count."""
        return until(lambda: self.starts(run, step)[count - 1 :], f"start {count} of {run}/{step or ''}")[0]

    def await_gate(self, run, gate="go"):
        """Until an attempt has come to the gate."""
        until((self._gates / f"{run}.{gate}.reached").exists, f"{run} to reach the gate {gate!r}")

    def open_gate(self, run, gate="go"):
        (self._gates / f"{run}.{gate}").touch()
