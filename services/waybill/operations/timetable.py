"""What the operations on schedules take and give."""

from typing import Any

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.fields import Document, Name
from waybill.contracts.receipt import RunState
from waybill.operations.paging import Page


class ScheduleRequest(Document):
    name: Name


class AddScheduleRequest(ScheduleRequest):
    plan: dict[str, Any]
    inputs: dict[str, Any] = Field(default={}, description="A file is `name`, `sha256` and `size`; upload it first")
    cron: str = Field(max_length=1_000, description="Five fields, or six with the second first")
    timezone: str = Field(default="UTC", max_length=100, description="An IANA name")
    replace: bool = Field(default=False, description="Change the schedule of this name, if it differs")


class ScheduledRun(Message):
    tick: str
    id: str
    state: RunState | None = Field(description="Null if the run has been pruned")
    verified: bool = Field(description="It completed, and every result of an agent in it passed a check")
    note: str | None = Field(description="Why a run that has ended is not verified")


class MissedTicks(Message):
    first: str
    count: int
    at_least: bool = Field(description="Counting stopped here")
    why: str


class ScheduleResult(Message):
    name: str
    cron: str
    timezone: str
    plan: str | None = Field(description="Its name")
    inputs: list[str] = Field(description="Their names")
    paused: bool
    scheduled: str | None = Field(description="The next tick that is still to come")
    overdue: MissedTicks | None = Field(description="Ticks that are due; the newest of them will run")
    runs: list[ScheduledRun] = Field(description="Newest first; a listing has only the last")
    missed: list[MissedTicks] = Field(description="Newest first")
    missed_total: int
    warnings: list[str] = Field(description="Why its next tick may start no run, or the run not move")


class ScheduleList(Page):
    schedules: list[ScheduleResult]
