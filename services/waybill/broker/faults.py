"""Turns the AMQP client's failures into Unavailable, and logs each trouble once, however often it is met."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from aiormq import AMQPError, DeliveryError, PublishError
from tenacity import AsyncRetrying, retry_if_exception_type, wait_random

from waybill.contracts.errors import Unavailable
from waybill.logs import log


def reconnecting() -> AsyncRetrying:
    """With no back-off, since a lease runs meanwhile; with jitter, since every client lost the broker at once."""
    return AsyncRetrying(retry=retry_if_exception_type(Unavailable), wait=wait_random(0.15, 0.35))


@contextmanager
def failing_as_unavailable(doing: str) -> Iterator[None]:
    task = asyncio.current_task()
    assert task is not None
    cancellations = task.cancelling()
    try:
        yield
    except (Exception, asyncio.CancelledError) as error:
        if isinstance(error, Unavailable):
            raise
        raise Unavailable(f"cannot {doing}: {explain(error)}") from error
    finally:
        # When a connection closes, aiormq raises anything from a bare Exception to CancelledError in its callers,
        # and may swallow a real cancellation or replace it with the cause of the close. Only the task knows.
        if task.cancelling() > cancellations:
            raise asyncio.CancelledError from None


def explain(error: BaseException) -> str:
    if isinstance(error, PublishError):
        return "its queue is missing; the orchestrator declares it"
    if isinstance(error, DeliveryError):
        return "the broker refused the message, as it does when the queue is full"
    if isinstance(error, TimeoutError):
        return "the broker did not answer in time"
    if isinstance(error, AMQPError | OSError) and error.args and error.args[-1]:
        return str(error.args[-1])
    if isinstance(error, asyncio.CancelledError):
        return "the connection closed, or the broker fell silent"
    return repr(error)


class Troubles:
    """What is wrong now with each part of one broker client. Parts with the same kind of trouble share a log line."""

    def __init__(self, broker: str) -> None:
        self._broker = broker
        self._kinds: dict[str, str] = {}

    @property
    def kinds(self) -> list[str]:
        return list(self._kinds.values())

    def report(self, part: str, kind: str, cause: object) -> None:
        if kind not in self._kinds.values():
            log().warning(kind, broker=self._broker, cause=str(cause))
        self._kinds[part] = kind

    def clear(self, part: str) -> None:
        kind = self._kinds.pop(part, None)
        if kind is not None and kind not in self._kinds.values():
            log().info("recovered", broker=self._broker, was=kind)
