"""The agents that Waybill is timed with."""


def step(value: int) -> int:
    return value + 1


def join(values: list[int]) -> int:
    return sum(values)
