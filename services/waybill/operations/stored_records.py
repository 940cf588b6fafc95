"""What attempts kept beside their results: logs, transcripts and the like."""

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.errors import NotFound
from waybill.contracts.values import Sha256
from waybill.operations.backend import Backend
from waybill.operations.reading import whole_run
from waybill.operations.requests import OutputRequest


class StoredRecord(Message):
    step_id: str
    checks: str | None = Field(description="The step that was checked, if a check kept it")
    agent: str | None
    name: str
    sha256: Sha256
    size: int


class StoredRecords(Message):
    records: list[StoredRecord] = Field(description="Oldest step first; fetch each as an artifact")


async def stored_records(backend: Backend, request: OutputRequest) -> StoredRecords:
    """The records of each step's last attempt: of a whole run, or of one step and all beneath it, checks included."""
    steps = sorted((await whole_run(backend, request.run_id)).steps, key=lambda step: step.position)
    wanted = {request.step_id or ""}
    if not any(step.id in wanted for step in steps):
        raise NotFound(f"run {request.run_id!r} has no step {request.step_id!r}; `waybill status` lists its steps")
    found = []
    for step in steps:
        if step.id in wanted or step.parent in wanted:
            wanted.add(step.id)
            checks = step.parent if step.role == "check" else None
            found += [
                StoredRecord(step_id=step.id, checks=checks, agent=step.agent, name=name, **file)
                for name, file in step.records.items()
            ]
    return StoredRecords(records=found)
