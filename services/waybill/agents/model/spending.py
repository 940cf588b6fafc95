"""Each request is reserved before it is sent, and its answer is cut to what the budget has room for."""

from collections import Counter
from contextlib import suppress

from pydantic_ai.messages import ModelResponse
from pydantic_ai.usage import RequestUsage

from waybill.agents.context import AsyncContext
from waybill.agents.model.access import model_cost_usd
from waybill.agents.prices import Tokens, unpriced
from waybill.contracts.errors import StepError
from waybill.contracts.team import AgentSpec


def tokens_of(usage: RequestUsage) -> Tokens:
    return Tokens(usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens)


class Spending:
    def __init__(self, ctx: AsyncContext, spec: AgentSpec) -> None:
        self._ctx = ctx
        self._spec = spec
        self._spent: Counter[str] = Counter()
        if "cost_usd" in ctx.allowance and self._cost(Tokens(1, 1)) is None:
            raise StepError(unpriced(spec.model))

    async def reserve(self, input_tokens: int, least_output: int) -> float:
        """How many output tokens there is room for. With no room for the least, the attempt ends and waits."""
        if not self._ctx.allowance:
            return float("inf")
        # As if all of it were written to the cache, where that is dearer.
        sent = max(self._cost(Tokens(input_tokens, cache_write=count)) or 0 for count in (0, input_tokens))
        plain, answered = (self._cost(Tokens(input_tokens, count)) or 0 for count in (0, least_output))
        fixed = {"tokens": input_tokens, "cost_usd": sent, "calls": 1}
        each = {"tokens": 1, "cost_usd": (answered - plain) / least_output, "calls": 0}
        needed = {unit: fixed[unit] + least_output * each[unit] for unit in fixed}
        if any(needed[unit] > left for unit, left in self._left().items()):
            await self._ctx.reserve(**needed)
        room = ((left - fixed[unit]) / each[unit] for unit, left in self._left().items() if each[unit])
        return max(min(room, default=float("inf")), least_output)

    def count(self, response: ModelResponse) -> None:
        tokens = tokens_of(response.usage)
        cost = self._cost(tokens)
        if cost and not self._spec.price:
            with suppress(LookupError, ValueError):  # only the response tells of a dearer tier of service
                cost = max(cost, float(response.cost().total_price))
        amounts = {"tokens": tokens.total, "cost_usd": cost or 0, "calls": 1}
        self._spent.update(amounts)
        self._ctx.usage(**amounts)

    def _left(self) -> dict[str, float]:
        return {unit: amount - self._spent[unit] for unit, amount in self._ctx.allowance.items()}

    def _cost(self, tokens: Tokens) -> float | None:
        return model_cost_usd(tokens, self._spec)
