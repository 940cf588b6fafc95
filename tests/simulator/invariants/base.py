"""A checker observes a world, and raises at the first thing that must never happen."""


class Violation(AssertionError):
    def __init__(self, invariant, detail):
        super().__init__(f"{invariant}: {detail}")
        self.invariant = invariant


class Checker:
    def __init__(self, world):
        self.world = world


def is_within(task, holder):
    """It is the holder, or one of its items, steps or helpers."""
    return task.startswith(holder) and (holder.endswith("/") or task[len(holder) :][:1] in ("", "[", ".", ":"))


def are_kin(one, other):
    return is_within(one, other) or is_within(other, one)
