"""Which server a model agent talks to, which key may go there, and what it charges."""

import os
from difflib import get_close_matches
from typing import NamedTuple

from waybill.agents.prices import Tokens, cost_usd
from waybill.contracts.errors import Refused
from waybill.contracts.team import AgentSpec

_INSTALLED = ("anthropic", "openai")
_PROTOCOLS = {"openai-chat": "openai", "openai-responses": "openai"}
# These find their own login, or need none.
_KEYLESS = ("bedrock", "google-cloud", "ollama")


class Access(NamedTuple):
    model: str
    base_url: str | None
    key_variable: str | None


def access_of(spec: AgentSpec) -> Access:
    """Raises Refused if the key is not in this process's environment."""
    prefix, _, name = (spec.model or "").partition(":")
    if not (prefix and name):
        raise Refused(f"write the model {spec.model!r} as PROVIDER:NAME, such as anthropic:claude-sonnet-5-5")
    provider = _PROTOCOLS.get(prefix, prefix)
    if spec.base_url:
        # The provider's key is for the provider. Compatible servers all speak Chat Completions, and few Responses.
        access = Access(f"{'openai-chat' if prefix == 'openai' else prefix}:{name}", spec.base_url, spec.key_env)
    else:
        stem = provider.upper().replace("-", "_")
        # Whoever set both variables means this key for that server.
        paired_url = None if spec.key_env else os.environ.get(f"{stem}_BASE_URL") or None
        variable = spec.key_env or (None if provider in _KEYLESS else f"{stem}_API_KEY")
        access = Access(f"{prefix}:{name}", paired_url, variable)
    if access.key_variable and not os.environ.get(access.key_variable, "").strip():
        hint = "" if spec.key_env else "; set it, name another variable in `key_env`, or give a local `base_url`"
        if provider not in _INSTALLED and (meant := get_close_matches(provider, _INSTALLED, cutoff=0.8)):
            hint = f"; did you mean {meant[0]}:{name}?"
        raise Refused(f"{spec.model} needs a key, and {access.key_variable} is not set{hint}")
    if access.key_variable in spec.env:
        raise Refused(f"'env' names {access.key_variable}, the model's key, which tools must not see; remove it")
    return access


def model_cost_usd(tokens: Tokens, spec: AgentSpec) -> float | None:
    prefix, _, name = (spec.model or "").partition(":")
    # A compatible server is not the provider, but a name such as gpt-5 behind a proxy still tells the price.
    provider = None if spec.base_url else _PROTOCOLS.get(prefix, prefix)
    return cost_usd(tokens, name, provider=provider, price=spec.price.model_dump() if spec.price else None)
