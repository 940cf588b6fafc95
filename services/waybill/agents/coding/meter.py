"""Counts what a tool spends while it runs, and keeps its allowance ahead of that."""

from collections import defaultdict
from collections.abc import Mapping

from waybill.agents.coding.tool import Ending, Reply, Tool, Totals
from waybill.agents.prices import Tokens, cost_usd, unpriced
from waybill.agents.wire import Link
from waybill.contracts.errors import StepError

# The next request may already be under way when one is heard of, and a context only grows.
_REQUESTS_AHEAD = 2
_LEAST_USD = 0.001


class Meter:
    def __init__(
        self, link: Link, tool: type[Tool], allowance: dict[str, float], price: Mapping[str, float] | None
    ) -> None:
        self.allowance = allowance
        self._link = link
        self._tool = tool
        self._price = price
        self._model: str | None = None
        self._spent: dict[str, float] = defaultdict(float)
        self._told: dict[str, float] = {}
        self._dearest: dict[str, float] = {"cost_usd": _LEAST_USD / _REQUESTS_AHEAD, "tokens": 1, "calls": 1}
        self._tokens, self._cost, self._replies = Tokens(), 0.0, 0  # since the program last started

    def use(self, model: str | None) -> None:
        self._model = model
        if "cost_usd" in self.allowance and not self._tool.reports_cost and self._cost_of(Tokens()) is None:
            raise StepError(unpriced(model))

    def cap_usd(self) -> float | None:
        """For a tool that stops itself. It goes by its own prices, so with the team's it gets none."""
        if "cost_usd" not in self.allowance or self._price:
            return None
        return max(self.allowance["cost_usd"] - self._spent["cost_usd"], 1e-6)

    def count(self, reply: Reply) -> None:
        cost = self._cost_of(reply.tokens) or 0
        self._tokens = Tokens(*map(sum, zip(self._tokens, reply.tokens, strict=True)))
        self._cost += cost
        self._replies += 1
        for unit, amount in {"cost_usd": cost, "tokens": reply.tokens.total, "calls": 1}.items():
            self._spent[unit] += amount
            self._dearest[unit] = max(self._dearest[unit], amount)
        # The last is told with the totals: an attempt that spends twice past its budget is stopped, result or not.
        if not reply.is_last:
            self.tell()

    def settle(self, ending: Ending | None, earlier: Totals | None) -> None:
        """Adds what the tool's own totals show beyond its replies. `earlier` is None if they are not known."""
        totals = ending and (ending.own_totals or self._since(earlier, ending.session_totals))
        if totals:
            missed = _less(totals.tokens, self._tokens)
            if totals.cost_usd is None or self._price:
                known = self._cost_of(missed) if missed.total else 0
                # A tool that never named its model is charged all that it was allowed.
                cost = max(self.allowance.get("cost_usd", 0) - self._spent["cost_usd"], 0) if known is None else known
            else:
                cost = max(totals.cost_usd - self._cost, 0)
            self._spent["cost_usd"] += cost
            self._spent["tokens"] += missed.total
            self._spent["calls"] += not self._replies and bool(missed.total)
            self._dearest["cost_usd"] = max(self._dearest["cost_usd"], (self._cost + cost) / (self._replies or 1))
        elif ending and ending.kind == "answer" and not self._replies:  # it did not say, so assume the worst
            for unit, amount in self.allowance.items():
                self._spent[unit] = max(self._spent[unit], amount)
        self._tokens, self._cost, self._replies = Tokens(), 0.0, 0
        self.tell()

    def _since(self, earlier: Totals | None, now: Totals | None) -> Totals | None:
        if now is None or (self._replies and now.cost_usd is None) or (self._cost and earlier is None):
            return None  # the replies are the better count
        if earlier is None or now.tokens.total < earlier.tokens.total:
            return now
        cost = None if now.cost_usd is None else max(now.cost_usd - (earlier.cost_usd or 0), 0)
        return Totals(_less(now.tokens, earlier.tokens), cost)

    def tell(self) -> None:
        more = {unit: round(amount - self._told.get(unit, 0), 9) for unit, amount in self._spent.items()}
        if any(more.values()):
            self._link.tell("usage", more)
            self._told = dict(self._spent)

    def margin(self) -> dict[str, float]:
        """What to have in hand before the tool goes on."""
        return {unit: _REQUESTS_AHEAD * self._dearest[unit] for unit in self.allowance}

    def is_short(self) -> bool:
        return any(self._spent[unit] + more > self.allowance[unit] + 1e-9 for unit, more in self.margin().items())

    def _cost_of(self, tokens: Tokens) -> float | None:
        return cost_usd(tokens, self._model, provider=self._tool.provider, price=self._price)


def _less(tokens: Tokens, counted: Tokens) -> Tokens:
    return Tokens(*(max(total - part, 0) for total, part in zip(tokens, counted, strict=True)))
