"""The one interface to Waybill. Its forms differ only in how a call and a file travel."""

import hashlib
import io
import math
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, Literal

from pydantic_core import from_json

from waybill.contracts.errors import NotFound, Refused, Unavailable
from waybill.contracts.limits import MAX_FETCHED_STEP_BYTES, MAX_RUNS_PER_REQUEST, MAX_VALUE_BYTES
from waybill.contracts.receipt import RunState
from waybill.core.graph import Graph
from waybill.operations import table
from waybill.operations.events import Event, EventsRequest
from waybill.operations.patience import patiently
from waybill.operations.requests import (
    NewRun,
    StatusRequest,
    SubmitManyRequest,
    SubmitRequest,
    WaitManyRequest,
    new_run_id,
)
from waybill.operations.results import Output, RunResult
from waybill.operations.table import In, Operation, Out

SUBMIT_PATIENCE_SECONDS = 15.0


class Client(ABC):
    on_outage: Callable[[Unavailable], object] | None = None
    _minds_drivers = False

    @abstractmethod
    async def call(self, operation: Operation[In, Out], request: In) -> Out:
        """Raises Refused, NotFound, Conflict or Unavailable."""

    @abstractmethod
    async def upload(self, path: Path, sha256: str) -> None: ...

    @abstractmethod
    async def download(self, sha256: str, target: BinaryIO) -> None:
        """Raises NotFound if the artifact is missing or damaged."""

    async def submit(self, graph: Graph, inputs: Mapping[str, Any] | None = None, run_id: str | None = None) -> str:
        """A Path among the inputs is uploaded. The id is chosen here, so that a lost answer starts no second run."""
        run_id = new_run_id() if run_id is None else run_id
        request = SubmitRequest(plan=graph.data, id=run_id, inputs=await self.with_files(inputs or {}))
        return (await self._insist(table.SUBMIT, request, SUBMIT_PATIENCE_SECONDS)).id

    async def submit_many(self, graph: Graph, inputs: Sequence[Mapping[str, Any]]) -> list[str]:
        """One run for each set of inputs."""
        runs = [NewRun(inputs=await self.with_files(each)) for each in inputs]
        for first in range(0, len(runs), MAX_RUNS_PER_REQUEST):
            request = SubmitManyRequest(plan=graph.data, runs=runs[first : first + MAX_RUNS_PER_REQUEST])
            await self._insist(table.SUBMIT_MANY, request, SUBMIT_PATIENCE_SECONDS)
        return [run.id for run in runs]

    async def wait(self, run_id: str, *, steps: bool = False) -> RunResult:
        """Until the run has ended or waits for a person, through any outage. Large outputs are fetched."""
        return (await self.wait_many([run_id], steps=steps))[0]

    async def wait_many(self, run_ids: Sequence[str], *, steps: bool = False) -> list[RunResult]:
        stopped: dict[str, RunResult] = {}
        while left := [run_id for run_id in run_ids if run_id not in stopped][:MAX_RUNS_PER_REQUEST]:
            request = WaitManyRequest(run_ids=left, steps=steps, until_undriven=self._minds_drivers)
            for result in (await self._insist(table.WAIT_MANY, request)).runs:
                if result.undriven and await self._take_over(result):
                    continue
                if result.state != RunState.RUNNING:
                    await patiently(partial(self.fetch_outputs, result), tell=self.on_outage)
                    stopped[result.id] = result
        return [stopped[run_id] for run_id in run_ids]

    async def follow(
        self, run_id: str | None = None, after: int | Literal["now"] = 0, *, until_blocked: bool = False
    ) -> AsyncIterator[Event]:
        """A run's receipts until it has ended, or the project's for ever: each once and in order, through any outage.

        `after` is the id of the last event that the caller has. With `until_blocked`, it also stops once the run waits
        for a person.
        """
        seconds = 0.0  # the first answer comes at once: it fixes what `now` is, and the run may be blocked already
        while True:
            page = await self._insist(table.EVENTS, EventsRequest(run_id=run_id, after=after, seconds=seconds))
            for event in page.events:
                yield event
            after, seconds = page.after, 1.0 if self._minds_drivers else 30.0
            if run_id is None or page.more:
                continue
            is_undriven = page.undriven and self._minds_drivers
            if is_undriven and await self._take_over(
                await self._insist(table.STATUS, StatusRequest(run_id=run_id, steps=False))
            ):
                continue
            if page.has_ended or (until_blocked and page.state == RunState.BLOCKED):
                return

    async def fetch_output(self, holder: Output) -> None:
        """Put a large value in the place of its reference."""
        if holder.output_ref:
            value = io.BytesIO()
            await self.download(holder.output_ref["sha256"], value)
            holder.output, holder.output_ref = from_json(value.getvalue()), None

    async def fetch_outputs(self, result: RunResult) -> None:
        """The run's always; its steps' while they fit a bound, since together they may outgrow memory."""
        await self.fetch_output(result)
        room = MAX_FETCHED_STEP_BYTES
        for step in (result.steps or {}).values():
            if step.output_ref and (size := step.output_ref["size"]) <= room:
                try:
                    await self.fetch_output(step)
                    room -= size
                except NotFound:
                    pass  # it keeps its reference, and `output` names the cause

    async def _take_over(self, result: RunResult) -> bool:
        """Called for a run that nobody drives. True if it is worth waiting again."""
        return False

    async def _insist(self, operation: Operation[In, Out], request: In, seconds: float = math.inf) -> Out:
        return await patiently(partial(self.call, operation, request), seconds, self.on_outage)

    async def with_files(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return {name: await self._send(data) if isinstance(data, Path) else data for name, data in inputs.items()}

    async def _send(self, path: Path) -> dict[str, Any]:
        if (size := path.stat().st_size) > MAX_VALUE_BYTES:
            raise Refused(f"{path} has {size} bytes; the limit is {MAX_VALUE_BYTES}")
        with path.open("rb") as file:
            sha256 = hashlib.file_digest(file, "sha256").hexdigest()
        await patiently(partial(self.upload, path, sha256), SUBMIT_PATIENCE_SECONDS, self.on_outage)
        return {"name": path.name, "sha256": sha256, "size": size}
