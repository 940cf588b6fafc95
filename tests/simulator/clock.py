"""Simulated time, and processes that can die or freeze in it."""

import heapq
from itertools import count

START = 1_800_000_000.0


def finish(coroutine):
    """The result of a coroutine that waits for nothing. It may give way to others, with `sleep(0)`."""
    try:
        while coroutine.send(None) is None:
            pass
    except StopIteration as stop:
        return stop.value
    raise AssertionError(f"{coroutine} suspended, so it needs an event loop")


class Clock:
    """Stands in for the `time` module. Work is planned in waking time, which stands still while the machine sleeps."""

    def __init__(self):
        self.awake = 0.0
        self.slept = 0.0
        self._slept_visibly = 0.0
        self._agenda = []
        self._order = count()

    def time(self):
        return START + self.awake + self.slept

    def monotonic(self):
        return self.awake + self._slept_visibly

    def sleep(self, seconds, *, visibly):
        """Some systems count a suspension on the monotonic clock, and some do not."""
        self.slept += seconds
        self._slept_visibly += seconds * visibly

    def later(self, seconds, action, *arguments):
        heapq.heappush(self._agenda, (self.awake + seconds, next(self._order), action, arguments))

    def step(self, limit):
        """Does the next thing, or moves to `limit` and returns False if nothing comes before it."""
        if not self._agenda or self._agenda[0][0] > limit:
            self.awake = limit
            return False
        self.awake, _, action, arguments = heapq.heappop(self._agenda)
        action(*arguments)
        return True


class Process:
    def __init__(self, world, network, name):
        self.world = world
        self.network = network
        self.name = name
        self.alive = True
        self.frozen = False
        self._put_off = []

    def __repr__(self):
        return self.name

    @property
    def active(self):
        return self.alive and not self.frozen

    def later(self, seconds, action, *arguments):
        self.world.clock.later(seconds, self.do, action, *arguments)

    def do(self, action, *arguments):
        if self.active:
            action(*arguments)
        elif self.alive:
            self._put_off.append((action, arguments))

    def crash(self):
        self.alive = False
        self.world.emit("crash", self)

    def freeze(self):
        self.frozen = True
        self.world.emit("freeze", self)

    def thaw(self):
        self.frozen = False
        self.world.emit("thaw", self)
        waiting, self._put_off = self._put_off, []
        for action, arguments in waiting:
            self.later(0, action, *arguments)
        self.later(0, self.network.flow)
