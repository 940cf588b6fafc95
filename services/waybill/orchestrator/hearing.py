"""Listens for heartbeats on both channels, and knows whether each channel works."""

import time
from collections.abc import Callable
from contextlib import suppress
from uuid import uuid4

from pydantic import ValidationError

from waybill.broker.base import Broker, Delivery
from waybill.contracts.errors import Unavailable
from waybill.contracts.heartbeat import Heartbeat
from waybill.contracts.topology import HEARTBEATS
from waybill.leases.base import Leases


class Hearing:
    def __init__(self, broker: Broker, leases: Leases, lease_seconds: float, hear: Callable[[Heartbeat], None]) -> None:
        self._broker = broker
        self._leases = leases
        self._lease_seconds = lease_seconds
        self._hear = hear
        # A connection can look open and carry nothing, so the broker counts as heard only while probes come back.
        self._probe = f'{{"probe":"{uuid4().hex}"}}'.encode()
        self._probe_heard_at = float("-inf")
        self._leases_heard_at = float("-inf")
        self.can_publish = True

    @property
    def channels(self) -> int:
        recent = time.monotonic() - self._lease_seconds / 2
        return (self._probe_heard_at > recent) + (self._leases_heard_at > recent)

    async def on_delivery(self, delivery: Delivery) -> None:
        if delivery.body == self._probe:
            self._probe_heard_at = time.monotonic()
        elif delivery.speaker and not delivery.body.startswith(b'{"probe"'):
            with suppress(ValidationError):
                beat = Heartbeat.model_validate_json(delivery.body)
                # A confined worker's id starts with its agent's name.
                if delivery.speaker.speaks_for(beat.project, beat.worker.partition(".")[0]):
                    self._hear(beat)

    async def probe_broker(self) -> None:
        if not self._broker.consuming(HEARTBEATS):
            return  # it could not come back, and on a new broker its exchange is not there yet
        try:
            await self._broker.publish(HEARTBEATS, self._probe)
            self.can_publish = True
        except Unavailable:
            self.can_publish = False

    async def read_leases(self, projects: list[str]) -> None:
        with suppress(Unavailable):
            for project in projects:
                for beat in await self._leases.read(project):
                    self._hear(beat)
            self._leases_heard_at = time.monotonic()
