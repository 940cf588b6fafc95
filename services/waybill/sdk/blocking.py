"""`with Waybill(...)`: the same methods for code that has no event loop."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from anyio.from_thread import BlockingPortal, start_blocking_portal

from waybill.contracts.receipt import ChainedReceipt
from waybill.sdk.asynchronous import Waybill

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Waybill, P], Awaitable[T]],
) -> "Callable[Concatenate[BlockingWaybill, P], T]":
    @wraps(method)
    def call(self: "BlockingWaybill", /, *arguments: Any, **options: Any) -> T:
        return self._await(partial(method, self._waybill, *arguments, **options))

    return cast("Callable[Concatenate[BlockingWaybill, P], T]", call)


class BlockingWaybill:
    """Any thread may use it. Runs go on between its calls."""

    def __init__(self, waybill: Waybill, portal: BlockingPortal) -> None:
        self._waybill = waybill
        self._portal = portal

    run = _blocking(Waybill.run)
    submit = _blocking(Waybill.submit)
    submit_many = _blocking(Waybill.submit_many)
    ask = _blocking(Waybill.ask)
    say = _blocking(Waybill.say)
    conversation = _blocking(Waybill.conversation)
    wait = _blocking(Waybill.wait)
    wait_many = _blocking(Waybill.wait_many)
    status = _blocking(Waybill.status)
    receipts = _blocking(Waybill.receipts)
    read = _blocking(Waybill.read)
    export = _blocking(Waybill.export)
    answer = _blocking(Waybill.answer)
    approve = _blocking(Waybill.approve)
    deny = _blocking(Waybill.deny)
    set_budget = _blocking(Waybill.set_budget)
    cancel = _blocking(Waybill.cancel)
    retry = _blocking(Waybill.retry)
    replan = _blocking(Waybill.replan)

    def follow(self, run_id: str, *, after: int = 0, until_blocked: bool = True) -> Iterator[ChainedReceipt]:
        """Each receipt after that `seq`, once and in order, until the run has ended or waits for a person."""
        receipts = self._waybill.follow(run_id, after=after, until_blocked=until_blocked)

        async def following() -> ChainedReceipt | None:
            return await anext(receipts, None)

        while receipt := self._await(following):
            yield receipt

    def _await(self, work: Callable[[], Awaitable[T]]) -> T:
        future = self._portal.start_task_soon(work)
        try:
            return future.result()
        finally:
            future.cancel()  # after Ctrl-C


@contextmanager
def on_own_loop(waybill: Waybill) -> Iterator[BlockingWaybill]:
    """The loop has its own thread, so this works where another loop is running too."""
    with start_blocking_portal(backend_options={"use_uvloop": True}, name="waybill") as portal:
        try:
            portal.call(waybill.start)
            yield BlockingWaybill(waybill, portal)
        finally:
            portal.call(waybill.close)
