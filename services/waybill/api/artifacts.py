"""Files and large values, streamed by their SHA-256."""

import asyncio
import hashlib
import re
import tempfile
from collections.abc import Iterator
from typing import Any, BinaryIO, cast

from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from waybill.api.guard import bounded_body
from waybill.api.service import backend_of
from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.limits import MAX_VALUE_BYTES
from waybill.operations.local import open_artifact
from waybill.operations.table import ARTIFACTS_PATH

CHUNK_BYTES = 1024**2
_BYTES: dict[str, Any] = {"content": {"application/octet-stream": {}}}


def artifact_routes() -> APIRouter:
    router, path = APIRouter(), f"{ARTIFACTS_PATH}/{{sha256}}"

    @router.head(path, response_class=Response, openapi_extra={"x-role": "submit"})
    async def find_artifact(sha256: str, request: Request) -> Response:
        """200 if it need not be uploaded, else 404."""
        backend = await backend_of(request, "submit")
        return Response(status_code=404 if backend.size_of(_checked(sha256)) is None else 200)

    @router.put(path, status_code=204, openapi_extra={"x-role": "submit", "requestBody": _BYTES})
    async def upload_artifact(sha256: str, request: Request) -> None:
        """Store a file, for a `file` input to name."""
        backend = await backend_of(request, "submit")
        _checked(sha256)
        digest = hashlib.sha256()
        try:
            with tempfile.TemporaryFile(dir=backend.settings.home) as file:
                async for chunk in bounded_body(request, MAX_VALUE_BYTES):
                    digest.update(chunk)
                    file.write(chunk)
                if digest.hexdigest() != sha256:
                    raise Refused(f"the upload's hash is {digest.hexdigest()}, not {sha256}; did the file change?")
                file.seek(0)
                await asyncio.to_thread(backend.artifacts.put, cast(BinaryIO, file))
        except OSError as error:
            raise Unavailable(f"the orchestrator cannot store the file: {error.strerror}") from None

    @router.get(path, response_class=Response, responses={200: _BYTES}, openapi_extra={"x-role": "read"})
    async def download_artifact(sha256: str, request: Request) -> Response:
        """A file, or a large value as JSON."""
        file = await open_artifact(await backend_of(request, "read"), _checked(sha256))
        return StreamingResponse(_chunks(file), media_type="application/octet-stream")

    return router


def _checked(sha256: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise Refused("an artifact is named by its SHA-256, in 64 lower-case hexadecimal digits")
    return sha256


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    with file:
        while chunk := file.read(CHUNK_BYTES):
            yield chunk
