"""What happens to messages on their way."""

from waybill.contracts.topology import HEARTBEATS

from tests.simulator.network import LATENCY_SECONDS


class Weather:
    def __init__(self, world):
        self._world = world
        rates = (0, 0, 0.03, 0.2)
        self._drop, self._duplicate, self._delay, self._reorder = (world.random.choice(rates) for _ in range(4))

    def calm(self):
        self._drop = self._duplicate = self._delay = self._reorder = 0

    def delays(self, message):
        random = self._world.random
        if random.random() < self._drop:
            self._note("dropped", message)
            return []
        delays = [self._one_delay(message)]
        while random.random() < self._duplicate:
            self._note("duplicated", message)
            delays.append(random.choice((delays[0], random.uniform(0, 0.1), random.uniform(0, 4))))
        return delays

    def _one_delay(self, message):
        random = self._world.random
        if random.random() < self._delay / 2:
            self._note("delayed", message)
            return random.uniform(0.3, 2 * self._world.lease_seconds)
        if random.random() < 2 * self._reorder:
            self._note("reordered", message)
            return random.uniform(0, 0.08)
        return LATENCY_SECONDS

    def _note(self, what, message):
        if message.address != HEARTBEATS:
            self._world.emit("fault", f"message is {what}", message)
        elif what != "reordered":
            self._world.emit("fault", "heartbeat is late or lost", message.speaker)
