"""The peers, and how each is set up."""

from typing import NamedTuple


class Peer(NamedTuple):
    title: str
    requirements: tuple[str, ...]  # unpinned: the comparison is with current releases, and the report names them
    setup: str


PEERS = {
    "langgraph": Peer(
        "LangGraph",
        ("langgraph", "langgraph-checkpoint-sqlite"),
        'in one process; checkpoints in a SQLite file, durability="sync".',
    ),
    "dbos": Peer("DBOS", ("dbos",), "in one process; each step checkpointed in a SQLite file."),
    "restate": Peer(
        "Restate",
        ("restate-sdk", "granian", "aiohttp"),
        "one node and one worker process; a request for each run, a durable service call for each step.",
    ),
    "temporal": Peer(
        "Temporal",
        ("temporalio",),
        "one worker process; its development server on a SQLite file, which says little about a production cluster.",
    ),
    "celery": Peer(
        "Celery",
        ("celery[redis]",),
        "two worker processes; a quorum queue, confirms, late acks, results in Redis. It keeps no durable run state.",
    ),
}
