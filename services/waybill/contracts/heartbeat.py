"""What a worker says about itself, several times in each lease."""

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.envelope import Count, Id, WorkerId
from waybill.contracts.fields import QueueName


class Held(Message):
    """An attempt, listed from its accept until it is settled or revoked."""

    task_id: Id
    agent: QueueName
    running: bool = Field(default=False, description="Its timeout is counting: it waits for no answer")
    progress: str | None = None
    output: str | None = Field(default=None, description="The end of what it has printed or done")


class Heartbeat(Message):
    project: QueueName
    worker: WorkerId
    count: Count = Field(description="Rises with each beat, so that no two clocks are ever compared")
    agents: dict[QueueName, list[str]] = Field(default={}, description="The revisions of each agent that it serves")
    attempts: dict[Count, Held] = Field(default={}, description="By dispatch number")
