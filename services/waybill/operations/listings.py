"""What operations say about a project: its runs, agents, team and dead letters."""

from typing import Any

from pydantic import Field

from waybill.contracts.calls import Message
from waybill.contracts.receipt import RunState
from waybill.operations.paging import Page


class RunSummary(Message):
    id: str
    name: str | None
    state: RunState
    created_at: str
    updated_at: str
    undriven: bool
    asking: int = Field(description="Questions that wait for a person")


class AgentSummary(Message):
    queued: int = Field(description="Steps in the ledger's backlog")
    mailed: int = Field(description="Requests in its mailbox")
    running: int
    workers: list[str]
    warning: str | None


class Activity(Message):
    """A running attempt that has said or printed something."""

    run_id: str
    step_id: str
    agent: str
    worker: str
    progress: str | None
    live_output: str | None


class Overview(Message):
    runs: list[RunSummary] = Field(description="Newest first")
    agents: dict[str, AgentSummary]
    dead_letters: int
    activity: list[Activity] = Field(default=[], description="Newest first, and at most `limit`")


class Letter(Message):
    id: str
    died_at: str
    address: str
    owner: str | None
    reason: str
    size: int
    message: str | None = Field(default=None, description="Bytes that are not UTF-8 are written as \\xNN")


class Letters(Page):
    letters: list[Letter] = Field(description="Newest first, and without their messages")
    total: int


class TeamVersion(Message):
    version: int | None = Field(description="Null for an embedded process, whose team is its file")
    agents: dict[str, dict[str, Any]]
    revisions: dict[str, str]
    limits: dict[str, dict[str, Any]] = Field(description="By key")
    repos: list[str] = Field(default=[], description="Their names")
    approve: list[str] = Field(description="The capabilities whose steps a person approves")
    notify: str | None = Field(description="The webhook's scheme and host; the rest of its URL is a secret")


class AppliedTeam(Message):
    version: int
    changed: bool
    manages_logins: bool = Field(description="False if the orchestrator has no WAYBILL_BROKER_MANAGEMENT_URL")
    logins: dict[str, str] = Field(description="The broker URL of each new login. It is not stored, or shown again")
    removed_logins: list[str]
    problems: list[str] = Field(description="What is left undone; the team is in force all the same")


class Pruned(Message):
    messages: int
    runs: int
    unmerged: list[str] = Field(description="Runs that were kept for their commits")
    answers: int  # of batch jobs
    plans: int
    artifacts: int
    bytes: int  # of those artifacts
