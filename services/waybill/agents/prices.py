"""What tokens cost: the team's own `price`, else the list that comes with genai-prices. Nothing is fetched."""

from collections.abc import Mapping
from typing import NamedTuple


class Tokens(NamedTuple):
    """`input` includes what was read from the cache and written to it."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output


def cost_usd(
    tokens: Tokens, model: str | None, *, provider: str | None = None, price: Mapping[str, float] | None = None
) -> float | None:
    """The cost of one request, or None if the model has no known price. `price` is `AgentSpec.price`, dumped."""
    if price:
        fresh = max(tokens.input - tokens.cache_read - tokens.cache_write, 0)
        counts = tokens._replace(input=fresh)._asdict()
        rates = {kind: price["input"] if price.get(kind) is None else price[kind] for kind in counts}
        return sum(count * rates[kind] for kind, count in counts.items()) / 1e6
    if not model:
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=max(tokens.input, tokens.cache_read + tokens.cache_write),
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
    )
    try:
        return float(calc_price(usage, model, provider_id=provider).total_price)
    except LookupError:
        return None


def unpriced(model: str | None) -> str:
    """Why an agent cannot work under a cost limit."""
    cause = f"the price of {model!r} is not known" if model else "its model is not named, so its price is not known"
    mend = "" if model else "`model`, or "
    return (
        f"the step has a cost_usd budget, but {cause}; "
        f"give the agent {mend}`price: {{input: 3, output: 15}}` in USD for a million tokens"
    )
