"""The client for an orchestrator's HTTP API."""

import asyncio
import hashlib
import ssl
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import httpx
from pydantic import ValidationError

from waybill.artifacts.base import ARTIFACTS_PATH
from waybill.contracts.errors import NotFound, Refused, StepError, Unavailable
from waybill.contracts.limits import MAX_REQUEST_BYTES
from waybill.core.encoding import encode
from waybill.operations.client import Client
from waybill.operations.statuses import PROJECT_HEADER, error_of
from waybill.operations.table import In, Operation, Out

CHUNK_BYTES = 1024**2
SLOW_ANSWER_SECONDS = 600.0  # replaying or pruning a large ledger
LONG_POLL_SLACK_SECONDS = 30.0


class RemoteClient(Client):
    def __init__(self, base: httpx.URL, token: str, project: str | None = None) -> None:
        self._where = str(base.copy_with(username=None, password=None)).rstrip("/")
        is_secure = base.scheme == "https"
        self._open = partial(
            httpx.AsyncClient,
            base_url=base,
            headers={"Authorization": f"Bearer {token}"} | ({PROJECT_HEADER: project} if project else {}),
            timeout=httpx.Timeout(SLOW_ANSWER_SECONDS, connect=5),
            # Loading certificates is slow, so plain HTTP gets a context that has none.
            verify=ssl.create_default_context() if is_secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            trust_env=is_secure,  # a proxy from the environment would see the token
        )
        # One httpx client for each call under way: the cost of its own pool grows with the square of their number.
        self._idle: list[httpx.AsyncClient] = []

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    async def call(self, operation: Operation[In, Out], request: In) -> Out:
        try:
            body = encode(request.model_dump())  # pydantic would write NaN as null
        except StepError as error:
            raise Refused(str(error)) from None
        if len(body) > MAX_REQUEST_BYTES:
            raise Refused(f"the request has {len(body)} bytes; the limit is {MAX_REQUEST_BYTES}. Use a file input")
        seconds = getattr(request, "seconds", SLOW_ANSWER_SECONDS) + LONG_POLL_SLACK_SECONDS
        with self._connection() as http:
            response = await http.post(
                operation.path,
                content=body,
                headers={"Content-Type": "application/json"},
                timeout=httpx.Timeout(seconds, connect=5),
            )
            await self._check(response)
        try:
            return operation.output.model_validate_json(response.content)
        except ValidationError:
            raise Refused(f"{self._where} does not answer as this release of Waybill does; check WAYBILL_URL") from None

    async def upload(self, path: Path, sha256: str) -> None:
        async def chunks() -> AsyncIterator[bytes]:
            with path.open("rb") as file:
                while chunk := await asyncio.to_thread(file.read, CHUNK_BYTES):
                    yield chunk

        with self._connection() as http:
            if not (await http.head(f"{ARTIFACTS_PATH}/{sha256}")).is_success:
                await self._check(await http.put(f"{ARTIFACTS_PATH}/{sha256}", content=chunks()))

    async def download(self, sha256: str, target: BinaryIO) -> None:
        digest = hashlib.sha256()
        with self._connection() as http:
            async with http.stream("GET", f"{ARTIFACTS_PATH}/{sha256}") as response:
                await self._check(response)
                async for chunk in response.aiter_bytes():
                    digest.update(chunk)
                    target.write(chunk)
        if digest.hexdigest() != sha256:
            raise NotFound(f"artifact {sha256} arrived damaged: its content has another hash")

    @contextmanager
    def _connection(self) -> Iterator[httpx.AsyncClient]:
        http = self._idle.pop() if self._idle else self._open()
        try:
            yield http
        except httpx.TransportError as error:
            cause = str(error) or type(error).__name__
            raise Unavailable(f"cannot reach the orchestrator at {self._where}: {cause}") from None
        finally:
            self._idle.append(http)

    async def _check(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        await response.aread()
        try:
            message, rule = str(response.json()["error"]), str(response.json().get("rule", ""))
        except (ValueError, KeyError, TypeError):
            message = f"{self._where} answered {response.status_code} {response.reason_phrase}; check WAYBILL_URL"
            rule = ""
        raise error_of(response.status_code, message, rule)


@asynccontextmanager
async def remote(url: str, token: str, project: str | None = None) -> AsyncIterator[RemoteClient]:
    """With no `project`, it acts in the token's."""
    try:
        base = httpx.URL(url)
    except httpx.InvalidURL:
        base = httpx.URL()
    if base.scheme not in ("http", "https") or not base.host or (base.port or 0) > 65535:
        raise Refused("WAYBILL_URL must look like http://HOST:7600")
    if not token:
        raise Refused("WAYBILL_URL is set, but not WAYBILL_TOKEN; set it to the orchestrator's token")
    client = RemoteClient(base, token, project)
    try:
        yield client
    finally:
        await client.close()
