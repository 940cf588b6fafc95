"""The calls to one remote agent, and what their failures mean for a step."""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import Any

import httpx
from a2a.client import A2ACardResolver, A2AClientError, Client, ClientCallContext, ClientConfig, ClientFactory
from a2a.types import CancelTaskRequest, GetTaskRequest, Message, SendMessageRequest, Task
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from a2a.utils.errors import A2AError, InternalError, InvalidParamsError

from waybill.agents.errors import Transient
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_A2A_ANSWER_BYTES

_ANSWER_SECONDS = 60.0


class Declined(StepError):
    """The agent will not take this message, and may take another."""


class Remote:
    def __init__(self, url: str, client: Client) -> None:
        self._url = url
        self._client = client

    async def send(self, message: Message) -> Task | Message:
        with _explained(self._url):
            replies = [reply async for reply in self._client.send_message(SendMessageRequest(message=message))]
        return replies[0].task if replies[0].HasField("task") else replies[0].message

    async def get(self, task_id: str) -> Task:
        with _explained(self._url):
            return await self._client.get_task(
                GetTaskRequest(id=task_id), context=ClientCallContext(timeout=_ANSWER_SECONDS)
            )

    async def cancel(self, task_id: str) -> None:
        with _explained(self._url):
            await self._client.cancel_task(
                CancelTaskRequest(id=task_id), context=ClientCallContext(timeout=_ANSWER_SECONDS)
            )


class _BoundedClient(httpx.AsyncClient):
    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        body, options["stream"] = bytearray(), True
        async with aclosing(await super().send(request, **options)) as response:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_A2A_ANSWER_BYTES:
                    raise StepError(
                        f"the A2A agent at {request.url} answered with more than {MAX_A2A_ANSWER_BYTES} bytes"
                    )
        response.headers.pop("content-encoding", None)
        return httpx.Response(response.status_code, headers=response.headers, content=bytes(body), request=request)


@asynccontextmanager
async def reach(url: str, token: str | None) -> AsyncIterator[Remote]:
    """`url` is the agent's, or its card's."""
    base = url.removesuffix(AGENT_CARD_WELL_KNOWN_PATH)
    async with _BoundedClient(
        headers={"Authorization": f"Bearer {token}"} if token else {},
        timeout=httpx.Timeout(None, connect=10),  # some agents answer a message only when they have finished
        trust_env=url.startswith("https:"),  # a proxy from the environment would see the token
    ) as http:
        with _explained(url):
            card = await A2ACardResolver(http, base).get_agent_card(http_kwargs={"timeout": _ANSWER_SECONDS})
        named = [each.url for each in card.supported_interfaces]
        for place in reversed(range(len(named))):
            if _origin(named[place]) != _origin(url):
                del card.supported_interfaces[place]
        if named and not card.supported_interfaces:
            raise StepError(
                f"the card at {url} sends callers to {named[0]}, which the team file does not name; "
                "give that address as `a2a`, if you trust it with the input and the token"
            )
        bindings = ["JSONRPC", "HTTP+JSON"]
        config = ClientConfig(streaming=False, polling=True, httpx_client=http, supported_protocol_bindings=bindings)
        try:
            client = ClientFactory(config).create(card)
        except ValueError:
            raise StepError(f"the A2A agent at {url} offers neither {' nor '.join(bindings)}") from None
        yield Remote(url, client)


def _origin(url: str) -> tuple[str, str, int | None]:
    parts = httpx.URL(url)
    return parts.scheme, "127.0.0.1" if parts.host == "localhost" else parts.host, parts.port


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except A2AError as error:
        cause, who = error.__cause__, f"the A2A agent at {url}"
        if isinstance(cause, httpx.HTTPStatusError):
            status, pause = cause.response.status_code, cause.response.headers.get("retry-after", "")
            text = f"{who} answered {status} {cause.response.reason_phrase} for {cause.request.url.path}"
            if status in (408, 429) or status >= 500:
                raise Transient(text, retry_after=int(pause) if pause.isdecimal() else None) from None
            raise StepError(text + "; check the variable that `token_env` names" * (status in (401, 403))) from None
        if isinstance(cause, httpx.RequestError):
            raise Transient(f"{who} cannot be reached: {str(cause) or type(cause).__name__}") from None
        if isinstance(error, InternalError):
            raise Transient(f"{who} met a fault: {error}") from None
        if isinstance(error, InvalidParamsError):
            raise Declined(f"{who} refused the message: {error}") from None
        what = "gave an answer that cannot be used" if isinstance(error, A2AClientError) else "refused"
        raise StepError(f"{who} {what}: {error}") from error
