"""The provider's client, and what its errors mean for the step."""

from typing import Any

from pydantic_ai import exceptions
from pydantic_ai.models import Model, infer_model
from pydantic_ai.providers import Provider, infer_provider_class

from waybill.agents.errors import Transient
from waybill.agents.model.access import Access
from waybill.contracts.errors import StepError

_PASSING = (
    exceptions.ModelUnavailableError,
    exceptions.ModelServerError,
    exceptions.ModelConnectionError,
    exceptions.ModelRequestTimeout,
    exceptions.ModelEmptyResponseError,
)
_UNNAMED_PAUSE_SECONDS = 5.0


def connect(access: Access, key: str | None) -> Model:
    """Opens no connection, so runners can be forked with it."""
    # With no key at all, a client would look for a login of its own, and send that to the server.
    given = {"base_url": access.base_url, "api_key": key or ("none" if access.base_url else None)}

    def provider(name: str) -> Provider[Any]:
        return infer_provider_class(name)(**{option: value for option, value in given.items() if value})

    try:
        return infer_model(access.model, provider)
    except (exceptions.UserError, ImportError, TypeError, ValueError) as error:
        raise StepError(str(error)) from None


def step_error(error: exceptions.ModelAPIError, access: Access) -> Exception:
    """The step's attempts are the one layer that retries."""
    text = f"{access.model}{f' at {access.base_url}' if access.base_url else ''} failed: {error}"
    if isinstance(error, exceptions.ModelRateLimitError):
        return Transient(text, retry_after=_UNNAMED_PAUSE_SECONDS if error.retry_after is None else error.retry_after)
    if isinstance(error, _PASSING):
        return Transient(text, retry_after=error.retry_after)
    if isinstance(error, exceptions.ModelAuthenticationError):
        sent = f"the key in {access.key_variable}" if access.key_variable else "no key; name its variable in `key_env`"
        return StepError(f"{text} (it was sent {sent})")
    return StepError(text)
