"""One project's figures, as plain numbers: a step costs a few additions, and no lock or look-up of labels."""

from bisect import bisect_left
from collections import defaultdict

Series = tuple[str, ...]  # a metric's name, then the values of its labels
BOUNDS_SECONDS = (0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600, 14400)


class Histogram:
    def __init__(self) -> None:
        self.counts = [0] * (len(BOUNDS_SECONDS) + 1)
        self.sum = 0.0

    def add(self, seconds: float) -> None:
        seconds = max(seconds, 0.0)  # two machines' clocks may differ
        self.counts[bisect_left(BOUNDS_SECONDS, seconds)] += 1
        self.sum += seconds


class Figures:
    def __init__(self) -> None:
        self.numbers: defaultdict[Series, float] = defaultdict(float)
        self.times: defaultdict[Series, Histogram] = defaultdict(Histogram)

    def beside(self, numbers: dict[Series, float]) -> "Figures":
        """For one scrape. Where both have a series, its own stands."""
        both = Figures()
        both.numbers.update(numbers | self.numbers)
        both.times = self.times
        return both
