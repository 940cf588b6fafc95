"""Calls: keyed, journalled requests from an attempt to the orchestrator."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from waybill.contracts.commits import Change
from waybill.contracts.fields import Name
from waybill.contracts.limits import MAX_TASKS_PER_DELEGATION
from waybill.contracts.plan import FormField
from waybill.contracts.values import Value

Usage = dict[Annotated[str, Field(pattern=r"^(calls|tokens|cost_usd)$")], Annotated[float, Field(ge=0, lt=1e15)]]
Key = Annotated[str, Field(min_length=1, max_length=256, pattern=r"^[^\x00]*$")]


class Message(BaseModel):
    """Written by programs, some of them newer: unknown fields are ignored."""

    model_config = ConfigDict(defer_build=True)


class Compensation(Message):
    """Undoes an effect if the plan aborts. It runs as a step, whose input is the effect's result."""

    agent: str | None = Field(default=None, description="Default: the agent that made the effect")
    function: str | None = Field(default=None, description="module:function, in place of that Python agent's own")


class BeginEffect(Message):
    """Answered `go`, `recorded`, `look_up` or `busy`; or the attempt is revoked, and a person is asked."""

    op: Literal["effect.begin"] = "effect.begin"
    key: Key
    shared: bool = Field(default=False, description="The key holds across the project's runs, not only in this one")
    idempotent: bool = Field(default=False, description="The target enforces the key or the epoch")
    can_look_up: bool = False
    not_found: int | None = Field(default=None, description="The `stamp` of a `look_up` answer that found nothing")
    compensation: Compensation | None = None


class EndEffect(Message):
    """`done` has the result, from the action or a look-up; `absent` says that the action surely did nothing."""

    op: Literal["effect.end"] = "effect.end"
    key: Key
    shared: bool = False
    outcome: Literal["done", "absent", "unknown"]
    value: Value | None = None
    compensation: Compensation | None = None


class SaveCheckpoint(Message):
    op: Literal["checkpoint.save"] = "checkpoint.save"
    key: Key
    value: Value
    change: Change | None = Field(default=None, description="The worktree's edits so far, which come back with it")


class LoadCheckpoint(Message):
    """Answered `recorded` or `absent`."""

    op: Literal["checkpoint.load"] = "checkpoint.load"
    key: Key


class SaveSession(Message):
    """Names the agent's conversation. It is kept across review rounds, and for the step that `resumes` this one."""

    op: Literal["session.save"] = "session.save"
    value: Value


class LoadSession(Message):
    """Answered `recorded` or `absent`."""

    op: Literal["session.load"] = "session.load"
    earlier: bool = Field(default=False, description="Only that of the step which this one goes on from")


class Task(Message):
    agent: str
    input: Value
    form: dict[Name, FormField] | None = Field(default=None, description="For `user`: what is asked; else an approval")
    use_defaults: bool = Field(default=False, description="For `user`: if nobody answers, the form's defaults do")


class Delegate(Message):
    """Adds child steps and revokes the attempt. The next attempt's same call is answered `recorded`, with `results`."""

    op: Literal["delegate"] = "delegate"
    key: Key
    tasks: list[Task] = Field(min_length=1, max_length=MAX_TASKS_PER_DELEGATION)
    change: Change | None = Field(default=None, description="The worktree's edits so far, which the children see")


class Reserve(Message):
    """Asks for a larger allowance: what the attempt has used, and `more`. Answered `go` with the new `allowance`.

    If the budget has no room, a call for `more` revokes the attempt, which waits; one for none is `refused`.
    """

    op: Literal["reserve"] = "reserve"
    more: Usage = {}


class Locate(Message):
    """Answered `located`, with the `api_urls` of an orchestrator that is alive."""

    op: Literal["locate"] = "locate"


Call = Annotated[
    BeginEffect | EndEffect | SaveCheckpoint | LoadCheckpoint | SaveSession | LoadSession | Delegate | Reserve | Locate,
    Field(discriminator="op"),
]


class TaskResult(Message):
    output: Value | None = None
    error: str | None = None
    change: Change | None = Field(default=None, description="Its edits, for the parent's worktree")


class CallAnswer(Message):
    """`busy`: another attempt is making this effect now, so ask again. `refused` has the `error`."""

    outcome: Literal["go", "recorded", "absent", "look_up", "busy", "located", "refused"]
    value: Value | None = None
    change: Change | None = None
    results: list[TaskResult] = []
    stamp: int | None = None
    allowance: Usage | None = None
    api_urls: list[str] | None = None
    error: str | None = None
