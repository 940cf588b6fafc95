"""A checker observes a world, and raises at the first thing that must never happen."""


class Violation(AssertionError):
    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


class Checker:
    def __init__(self, world):
        self.world = world
