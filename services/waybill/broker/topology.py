"""What Waybill makes on RabbitMQ: the arguments of its queues, and its logins' names and permissions."""

import re
from hashlib import sha256

from waybill.contracts import limits
from waybill.contracts.topology import DEAD_LETTERS, HEARTBEATS, REPORTS, Speaker, mailbox, worker_queue

LEDGER = "waybill.ledger"  # an exchange that says whose vhost this is
# RabbitMQ 4 drops a message after 20 deliveries unless told otherwise, and 3.10 misreads -1, its word for no limit.
_ENDLESS_DELIVERIES = 2**31 - 1


def durable_arguments(address: str) -> dict[str, str | int]:
    """For a mailbox, the reports or the dead letters. Each is bound to a fanout exchange of its own name."""
    quorum = {**transient_arguments(), "x-queue-type": "quorum", "x-overflow": "reject-publish"}
    if address == DEAD_LETTERS:
        return {**quorum, "x-delivery-limit": _ENDLESS_DELIVERIES}
    # Not the `at-least-once` strategy: if such a queue is deleted as it starts, its helper's crash can take with it
    # the supervisor that all such queues share, and none can be declared until the node restarts.
    return {**quorum, "x-delivery-limit": limits.MAX_DELIVERIES, "x-dead-letter-exchange": DEAD_LETTERS}


def transient_arguments() -> dict[str, str | int]:
    """For a worker's queue or a reader of heartbeats. When it is full, the oldest message is dropped."""
    return {
        "x-queue-type": "classic",
        "x-max-length": limits.MAX_MAILBOX_LENGTH,
        "x-max-length-bytes": limits.MAX_QUEUE_BYTES,
    }


def permissions(project: str, agent: str) -> dict[str, str]:
    """An agent's confined login. It has no right to the default exchange, which reaches every queue."""
    own_workers = re.escape(worker_queue(project, f"{agent}.")) + ".+"
    return {
        "configure": f"^{own_workers}$",
        "read": f"^({re.escape(mailbox(project, agent))}|{own_workers})$",
        "write": f"^({re.escape(REPORTS)}|{re.escape(HEARTBEATS)})$",
    }


def login_name(vhost: str, project: str, agent: str) -> str:
    return f"{_login_prefix(vhost)}{project}.{agent}"


def _login_prefix(vhost: str) -> str:
    # Logins are global to a broker, so the name says which fleet it belongs to.
    return f"waybill.{sha256(vhost.encode()).hexdigest()[:12]}."


class Speakers:
    """Names the publisher of a message from its `user_id`, which the broker has checked against the login."""

    def __init__(self, vhost: str, own_login: str) -> None:
        self._confined = re.compile(re.escape(_login_prefix(vhost)) + r"([^.]+)\.([^.]+)")
        self._own_login = own_login

    def identify(self, user_id: str | None) -> Speaker | None:
        if confined := self._confined.fullmatch(user_id or ""):
            return Speaker(*confined.groups())
        return Speaker() if user_id == self._own_login else None
