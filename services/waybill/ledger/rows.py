"""State as rows, and back."""

from collections.abc import Mapping

from msgspec import json

from waybill.contracts.receipt import State
from waybill.core.state import CallRecord, Run, Step
from waybill.core.turn import Changes
from waybill.ledger.database import Row, Table


def _upsert(name: str, key: dict[str, str], rest: dict[str, str], project: str = "project") -> Table:
    # Setting a column, even to the value that it has, makes SQLite write its indexes again.
    updates = ", ".join(f"{column} = excluded.{column}" for column in rest if column not in ("created_at", "run_id"))
    return Table(name, key | rest, f"ON CONFLICT ({', '.join([project, *key])}) DO UPDATE SET {updates}", project)


HEADS = _upsert("projects", {}, {"last_turn": "text", "counter": "bigint", "position": "bigint"}, project="name")
PLANS = Table("plans", {"hash": "text", "body": "text"}, "ON CONFLICT DO NOTHING")
RUNS = _upsert("runs", {"id": "text"}, {"created_at": "text", "ended_at": "text", "driver": "text", "body": "text"})
STEPS = _upsert(
    "steps",
    {"task_id": "text"},
    {
        "run_id": "text",
        "state": "text",
        "agent": "text",
        "lane": "text",
        "line": "text",
        "holds": "text",
        "rank": "bigint",
        "dispatch": "bigint",
        "owner": "text",
        "timeout_seconds": "float8",
        "wake_at": "float8",
        "body": "text",
    },
)
CALLS = _upsert("calls", {"run_id": "text", "key": "text"}, {"shared_key": "text", "stamp": "bigint", "body": "text"})
PACES = _upsert("paces", {"name": "text"}, {"ready_at": "float8"})
SCHEDULES = _upsert("schedules", {"name": "text"}, {"team_file": "text", "due_at": "float8", "body": "text"})
INBOX = Table("inbox", {"message_id": "text", "payload_hash": "text", "received_at": "float8"})
OUTBOX = Table(
    "outbox", {"id": "text", "driver": "text", "created_at": "float8", "address": "text", "message": "bytea"}
)


def read_run(body: str) -> Run:
    return json.decode(body, type=Run)


def read_step(body: str) -> Step:
    # Untyped, since msgspec cannot tell one kind of value from the other.
    step = Step(**json.decode(body))
    step.state, step.stopping = State(step.state), step.stopping and State(step.stopping)
    return step


def read_call(body: str) -> CallRecord:
    return CallRecord(**json.decode(body))


def steps_of(run_id: str) -> tuple[str, str]:
    """The range of the run's task ids; `0` follows `/`."""
    return f"{run_id}/", f"{run_id}0"


def _body(thing: object) -> str:
    return json.encode(thing).decode()


def state_rows(changes: Changes, plans: Mapping[str, object]) -> dict[Table, list[Row]]:
    return {
        PLANS: [(plan_hash, _body(data)) for plan_hash, data in plans.items()],
        RUNS: [
            (run.id, run.created_at, run.outcome and run.updated_at, run.driver, _body(run))
            for run in changes.runs.values()
        ],
        STEPS: [_step_row(task, step) for task, step in changes.steps.items()],
        CALLS: [
            (record.run_id, record.key, record.key if record.shared else None, record.stamp, _body(record))
            for record in changes.calls.values()
        ],
    }


def _step_row(task: str, step: Step) -> Row:
    owner = step.owner if step.lane == "owned" else None
    return (
        task,
        step.run_id,
        str(step.state),
        step.agent,
        step.lane,
        step.waits_in,
        _body(step.holds) if step.holds else None,
        step.rank,
        step.dispatch,
        owner,
        step.timeout_seconds,
        step.wake_at,
        _body(step),
    )
