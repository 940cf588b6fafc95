"""What Waybill makes on RabbitMQ, in the field names of RabbitMQ's own definitions."""

from typing import Any

from waybill.broker.topology import durable_arguments, login_name, permissions, transient_arguments
from waybill.contracts.topology import DEAD_LETTERS, HEARTBEATS, REPORTS, mailbox, worker_queue

PROJECT, AGENT, WORKER, READER = "PROJECT", "AGENT", "WORKER", "READER"
DURABLE = {
    mailbox(PROJECT, AGENT): "Single requests, shared by the agent's workers",
    REPORTS: "From workers to any one orchestrator",
    DEAD_LETTERS: "What the other durable queues gave up on, until the ledger has it",
}
HEARTBEAT_QUEUE = f"{HEARTBEATS}.{READER}"
TRANSIENT = {
    worker_queue(PROJECT, WORKER): "From orchestrators, by the default exchange, to the worker that declares it",
    HEARTBEAT_QUEUE: "One orchestrator's copy of the heartbeats that go through the broker",
}


def topology() -> dict[str, Any]:
    durable = {"durable": True, "exclusive": False, "auto_delete": False}
    transient = {"durable": False, "exclusive": True, "auto_delete": True, "arguments": transient_arguments()}
    bindings = {name: name for name in DURABLE} | {HEARTBEATS: HEARTBEAT_QUEUE}
    return {
        "placeholders": {
            PROJECT: "A project's name",
            AGENT: "An agent's name",
            WORKER: f"A worker's id, new at each start. Under an agent's login it starts with `{AGENT}.`",
            READER: "A random id",
        },
        "exchanges": [{"name": name, "type": "fanout", "durable": True} for name in bindings],
        "queues": [
            *(
                {"name": name, "holds": holds, **durable, "arguments": durable_arguments(name)}
                for name, holds in DURABLE.items()
            ),
            *({"name": name, "holds": holds, **transient} for name, holds in TRANSIENT.items()),
        ],
        "bindings": [{"source": exchange, "destination": queue} for exchange, queue in bindings.items()],
        "agent_login": {
            "description": "The hex digits in its name come from the vhost. Each message has the name as its user_id",
            "vhost": "/",
            "user": login_name("/", PROJECT, AGENT),
            **permissions(PROJECT, AGENT),
        },
    }
