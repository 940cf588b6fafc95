"""Every operation, with what it takes, what it gives and who may ask. Each interface is made from this table."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, get_type_hints

from pydantic import BaseModel

from waybill.operations import (
    conversation,
    dead,
    digest,
    events,
    jobs,
    lists,
    overview,
    reading,
    records,
    replanning,
    schedules,
    steering,
    stored_records,
    submitting,
    talking,
    teams,
    tokens,
    validating,
    work,
)
from waybill.operations.backend import Backend
from waybill.operations.callers import Role
from waybill.operations.views import attention, fleet, outline, projects, steps, timeline

In = TypeVar("In", bound=BaseModel)
Out = TypeVar("Out", bound=BaseModel)


@dataclass(frozen=True)
class Operation(Generic[In, Out]):
    name: str
    role: Role
    handler: Callable[[Backend, In], Awaitable[Out]]
    input: type[In]
    output: type[Out]
    also: Role | None = None  # a second role that it needs

    @property
    def path(self) -> str:
        return f"/v1/{self.name}"


OPERATIONS: list[Operation[Any, Any]] = []


def _add(
    name: str, role: Role, handler: Callable[[Backend, In], Awaitable[Out]], also: Role | None = None
) -> Operation[In, Out]:
    types = get_type_hints(handler)
    operation = Operation(name, role, handler, types["request"], types["return"], also)
    OPERATIONS.append(operation)
    return operation


SUBMIT = _add("submit", "submit", submitting.submit)
SUBMIT_MANY = _add("submit_many", "submit", submitting.submit_many)
ASK = _add("ask", "submit", talking.ask)
SAY = _add("say", "submit", talking.say)
CANCEL = _add("cancel", "submit", steering.cancel)
ANSWER = _add("answer", "approve", steering.answer)
BUDGET = _add("budget", "approve", steering.set_budget)
REPLAN = _add("replan", "approve", replanning.replan, also="submit")  # it starts new work, and may raise the budget
RETRY = _add("retry", "approve", replanning.retry)
OVERVIEW = _add("overview", "read", overview.overview)
_add("validate", "read", validating.validate)
RUN_LIST = _add("run/list", "read", lists.list_runs)
_add("step/list", "read", lists.list_steps)
RUN_DIGEST = _add("run/digest", "read", digest.digest)
_add("run/outline", "read", outline.outline)
_add("run/step", "read", steps.show_step)
_add("run/members", "read", steps.list_members)
_add("run/timeline", "read", timeline.timeline)
_add("run/receipts", "read", timeline.trail)
_add("attention", "read", attention.attention)
_add("fleet", "read", fleet.fleet)
_add("project/list", "read", projects.projects)
STATUS = _add("status", "read", reading.status)
WAIT = _add("wait", "read", reading.wait)
WAIT_MANY = _add("wait_many", "read", reading.wait_many)
OUTPUT = _add("output", "read", reading.output)
RECORDS = _add("records", "read", stored_records.stored_records)
RECEIPTS = _add("receipts", "read", records.receipts)
EVENTS = _add("events", "read", events.events)
TRANSITIONS = _add("transitions", "read", records.transitions)
CONVERSATION = _add("conversation", "read", conversation.conversation)
REPLAY = _add("replay", "read", records.replay)
REBUILD = _add("rebuild", "admin", records.rebuild)
PRUNE = _add("prune", "admin", records.prune)
DEAD_LIST = _add("dead/list", "admin", dead.list_letters)
DEAD_SHOW = _add("dead/show", "admin", dead.show_letter)
DEAD_RETRY = _add("dead/retry", "admin", dead.retry_letter)
DEAD_DROP = _add("dead/drop", "admin", dead.drop_letter)
SCHEDULE_ADD = _add("schedule/add", "admin", schedules.add)
SCHEDULE_LIST = _add("schedule/list", "read", schedules.list_all)
SCHEDULE_SHOW = _add("schedule/show", "read", schedules.show)
SCHEDULE_PAUSE = _add("schedule/pause", "admin", schedules.pause)
SCHEDULE_RESUME = _add("schedule/resume", "admin", schedules.resume)
SCHEDULE_REMOVE = _add("schedule/remove", "admin", schedules.remove)
JOB_START = _add("job/start", "submit", jobs.start)
JOB_GATHER = _add("job/gather", "submit", jobs.gather)
JOB_ANSWERS = _add("job/answers", "read", jobs.answers)
TOKEN_CREATE = _add("token/create", "admin", tokens.create)
TOKEN_LIST = _add("token/list", "admin", tokens.list_all)
TOKEN_REVOKE = _add("token/revoke", "admin", tokens.revoke)
WHOAMI = _add("whoami", "read", tokens.whoami)
ACTION_LIST = _add("action/list", "admin", tokens.list_actions)
WORK_LIST = _add("work/list", "read", work.list_work)
WORK_ATTEMPT = _add("work/attempt", "read", work.show_attempt)
TEAM_SHOW = _add("team/show", "read", teams.show_team)
TEAM_APPLY = _add("team/apply", "admin", teams.apply_team)
