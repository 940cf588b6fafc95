"""The free slots that a turn's reports offer. Each may be filled once, in that turn."""

from collections import defaultdict

from waybill.contracts.envelope import Report


class Tickets:
    def __init__(self) -> None:
        # By agent and message id, oldest first: the report, and how many of its slots are left.
        self._offers: defaultdict[str, dict[str, tuple[Report, int]]] = defaultdict(dict)

    def offer(self, report: Report, slots: int) -> None:
        self._offers[report.sender][report.message_id] = report, slots

    def is_on_offer(self, report: Report) -> bool:
        return report.message_id in self._offers[report.sender]

    def any_for(self, agent: str) -> bool:
        return bool(self._offers[agent])

    def take(self, agent: str) -> Report:
        offers = self._offers[agent]
        report, slots = next(iter(offers.values()))
        if slots > 1:
            offers[report.message_id] = report, slots - 1
        else:
            del offers[report.message_id]
        return report

    def take_unfilled(self) -> list[Report]:
        left = [report for offers in self._offers.values() for report, _ in offers.values()]
        self._offers.clear()
        return left
