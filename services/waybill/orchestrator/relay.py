"""Publishes what was committed, and clears the outbox of what the broker has confirmed."""

import asyncio

from waybill.broker.addresses import is_transient
from waybill.broker.base import Broker
from waybill.contracts.errors import Unavailable
from waybill.ledger.transaction import Parcel
from waybill.orchestrator.tracing import TRACES
from waybill.orchestrator.webhook import WEBHOOK, notify
from waybill.orchestrator.writer import Writer
from waybill.tasks import Tasks


class Relay:
    def __init__(self, writer: Writer, broker: Broker, tasks: Tasks) -> None:
        self._writer = writer
        self._broker = broker
        self._tasks = tasks
        self._sending: dict[str, asyncio.Task[None]] = {}
        self._confirmed: set[str] = set()

    def send(self, parcels: list[Parcel], *, in_outbox: bool) -> None:
        for parcel in parcels:
            if parcel.id not in self._sending and parcel.id not in self._confirmed:
                self._sending[parcel.id] = self._tasks.spawn(self._publish(parcel, in_outbox))

    async def _publish(self, parcel: Parcel, in_outbox: bool) -> None:
        try:
            if parcel.address == TRACES:
                if self._writer.tracing:  # else another orchestrator left it
                    await self._writer.tracing.export(parcel.message)
            elif parcel.address != WEBHOOK:
                await self._broker.publish(parcel.address, parcel.message)
            elif url := (self._writer.team or (await self._writer.ledger.teams.current())[1]).policy.notify:
                await notify(url, parcel.id, parcel.message)
            if in_outbox and not is_transient(parcel.address):
                self._confirmed.add(parcel.id)
        except Unavailable:
            pass  # a sweep finds it in the outbox
        finally:
            del self._sending[parcel.id]

    async def clear_confirmed(self) -> None:
        if confirmed := list(self._confirmed):
            await self._writer.ledger.upkeep.forget_sent(confirmed)
            self._confirmed.difference_update(confirmed)

    async def finish(self) -> None:
        await asyncio.gather(*self._sending.values())
        await self.clear_confirmed()
