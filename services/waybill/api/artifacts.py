"""Files and large values, streamed by their SHA-256: for a project's tokens, and for its open attempts."""

import asyncio
import hashlib
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO, cast

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse
from starlette.requests import HTTPConnection

from waybill.api.guard import bearer_of, bounded_body
from waybill.api.service import backend_of, caller_of, service_of
from waybill.artifacts.base import ARTIFACTS_PATH, CLOSED_RULE, chunks_of
from waybill.contracts.errors import Denied, Refused, Unauthenticated, Unavailable
from waybill.contracts.limits import MAX_ARTIFACT_BYTES, MAX_VALUE_BYTES
from waybill.ledger.grants import Grants
from waybill.operations.backend import Backend
from waybill.operations.callers import Caller, Role
from waybill.operations.local import open_artifact
from waybill.orchestrator.permits import TOKEN_PREFIX, AttemptName, claimed_by

_BYTES: dict[str, Any] = {"content": {"application/octet-stream": {}}}


@dataclass(frozen=True)
class _AttemptCaller(Caller):
    """It has no role, so only the routes here serve it."""

    attempt: AttemptName | None = None


async def attempt_caller(request: HTTPConnection) -> Caller | None:
    """For the guard. The ledger is asked at each request, so a token dies with its attempt."""
    token = bearer_of(request)
    is_for_artifacts = token.startswith(TOKEN_PREFIX) and request.scope["path"].startswith(f"{ARTIFACTS_PATH}/")
    if not (is_for_artifacts and (name := claimed_by(token))):
        return None
    service = service_of(request)
    await service.until_started()
    grants = Grants(service.projects.main.ledger.database, name.project)
    secret, is_open = await grants.standing(name.task_id, name.dispatch)
    if not (secret and name.is_signed(token, secret)):
        return None
    if not is_open:
        raise Unauthenticated("the token's attempt is not open", CLOSED_RULE)
    return _AttemptCaller(name.task_id, frozenset(), name.project, name.project, attempt=name)


def artifact_routes() -> APIRouter:
    router, path = APIRouter(), f"{ARTIFACTS_PATH}/{{sha256}}"

    @router.head(path, response_class=Response, openapi_extra={"x-role": "submit"})
    async def find_artifact(sha256: str, request: Request) -> Response:
        """200 if it need not be uploaded, else 404."""
        backend = await backend_of(request, "submit")
        size = await asyncio.to_thread(backend.artifacts.touch, _checked(sha256))
        return Response(status_code=404 if size is None else 200)

    @router.put(path, status_code=204, openapi_extra={"x-role": "submit", "requestBody": _BYTES})
    async def upload_artifact(sha256: str, request: Request) -> None:
        """Store a file, for a `file` input to name. An attempt's token may too, for its reports to name."""
        backend, attempt = await _admit(request, "submit")
        await _store(backend, request, _checked(sha256), MAX_ARTIFACT_BYTES if attempt else MAX_VALUE_BYTES)
        if attempt:  # only now has it shown that it knows the content, and not just the hash
            await backend.ledger.grants.add(attempt.run_id, attempt.dispatch, sha256)

    @router.get(path, response_class=Response, responses={200: _BYTES}, openapi_extra={"x-role": "read"})
    async def download_artifact(sha256: str, request: Request) -> Response:
        """A file, or a large value as JSON. An attempt's token reads what the attempt was given or wrote."""
        backend, attempt = await _admit(request, "read")
        _checked(sha256)
        if attempt and not await backend.ledger.grants.allows(attempt.run_id, attempt.dispatch, sha256):
            raise Denied(f"artifact {sha256} was not given to this attempt, nor written by it", "attempt")
        file = await open_artifact(backend, sha256)
        headers = {"Content-Length": str(file.seek(0, 2)), "X-Content-Type-Options": "nosniff"}
        headers["Cache-Control"] = "no-store"  # permission is checked at each read
        return StreamingResponse(_whole(file), headers=headers, media_type="application/octet-stream")

    return router


async def _admit(request: Request, role: Role) -> tuple[Backend, AttemptName | None]:
    caller = caller_of(request)
    if isinstance(caller, _AttemptCaller) and caller.project == caller.home_project:
        return service_of(request).projects.backend(caller.project), caller.attempt
    return await backend_of(request, role), None


async def _store(backend: Backend, request: Request, sha256: str, max_bytes: int) -> None:
    digest = hashlib.sha256()
    try:
        with tempfile.TemporaryFile(dir=backend.settings.home) as file:
            async for chunk in bounded_body(request, max_bytes):
                digest.update(chunk)
                file.write(chunk)
            if digest.hexdigest() != sha256:
                raise Refused(f"the upload's hash is {digest.hexdigest()}, not {sha256}; did the file change?")
            file.seek(0)
            await asyncio.to_thread(backend.artifacts.put, cast(BinaryIO, file))
    except OSError as error:
        raise Unavailable(f"the orchestrator cannot store the file: {error.strerror}") from None


def _checked(sha256: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise Refused("an artifact is named by its SHA-256, in 64 lower-case hexadecimal digits")
    return sha256


def _whole(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from chunks_of(file)
