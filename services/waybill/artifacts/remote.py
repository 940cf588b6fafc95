"""A fleet's artifacts, as one attempt reaches them: over the orchestrator's API, with the attempt's token.

It uses the standard library's client and a plain loop, since httpx and tenacity would bring asyncio into each runner.
"""

from __future__ import annotations

import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Protocol

from pydantic_core import from_json

from waybill.artifacts.base import (
    ARTIFACTS_PATH,
    CLOSED_RULE,
    Artifacts,
    AttemptClosed,
    MissingArtifact,
    chunks_of,
    fill,
)
from waybill.artifacts.folder import ArtifactFolder

if TYPE_CHECKING:
    from http.client import HTTPConnection, HTTPResponse

    from waybill.contracts.envelope import Request
    from waybill.contracts.values import Reference

CONNECT_SECONDS = 5.0
SILENCE_SECONDS = 20.0  # doubled whenever it runs out, since a large artifact is stored or checked before the answer
MAX_SILENCE_SECONDS = 1280.0
MAX_PAUSE_SECONDS = 3.0
_FINAL_STATUSES = (403, 404, 413)


class Place(NamedTuple):
    """Where an attempt's artifacts are. With no token it runs beside its orchestrator, and uses the same folder."""

    project: str
    token: str | None
    urls: list[str]


class Worker(Protocol):
    def tell(self, *message: Any) -> None: ...

    def ask(self, *message: Any) -> Any: ...


def place_of(request: Request) -> tuple[str, str | None, list[str]]:
    return request.project, request.authorization_ref, request.body.api_urls or []


def artifacts_at(home: str, place: Iterable[Any], worker: Worker) -> Artifacts:
    project, token, urls = Place(*place)
    return RemoteArtifacts(urls, token, worker, home) if token else _folder(home, project)


@lru_cache(maxsize=8)
def _folder(home: str, project: str) -> ArtifactFolder:
    return ArtifactFolder(Path(home, "artifacts")).of_project(project)


class RemoteArtifacts(Artifacts):
    """A transfer waits out any outage, and its time does not count against the step's timeout."""

    def __init__(self, urls: list[str], token: str, worker: Worker, scratch: str) -> None:
        self._urls = urls
        self._token = token
        self._worker = worker
        self._scratch = scratch
        self._silence = SILENCE_SECONDS
        self._transfers = 0
        self._clock_stopped_at = 0.0
        self._lock = threading.Lock()

    def put(self, source: BinaryIO) -> Reference:
        # A copy, since the name must be known first, and the source may change or be a pipe.
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            reference = fill(file, chunks_of(source))

            def upload(url: str) -> None:
                file.seek(0)
                with self._exchange(url, "PUT", reference["sha256"], self._moving(file), reference["size"]):
                    pass

            self._persist(upload)
        return reference

    def open(self, sha256: str) -> BinaryIO:
        with ExitStack() as unless_whole:
            file = unless_whole.enter_context(tempfile.TemporaryFile(dir=self._scratch))

            def download(url: str) -> None:
                with self._exchange(url, "GET", sha256) as response:
                    if fill(file, self._moving(response))["sha256"] != sha256:  # it was whole when it left
                        raise ConnectionError("the artifact arrived cut short or changed")

            self._persist(download)
            unless_whole.pop_all()
            return file

    def _persist(self, transfer: Callable[[str], None]) -> None:
        from http.client import HTTPException

        with self._off_the_clock():
            for tries in count():
                trouble = "the orchestrator has told no address"
                for url in self._urls:
                    self._stop_clock()
                    try:
                        transfer(url)
                    except (OSError, HTTPException) as error:
                        trouble = f"{url}: {error}"
                    else:
                        self._urls = sorted(self._urls, key=url.__ne__)
                        if tries > 1:
                            self._worker.tell("progress", "")
                        return
                if tries:
                    self._say(f"waits to move an artifact: {trouble}", is_news=tries == 1)
                time.sleep(min(0.1 * 2 ** min(tries, 10), MAX_PAUSE_SECONDS))
                # Whichever orchestrator lives answers with its own address. If the attempt is closed, it is revoked.
                self._urls = self._worker.ask("call", {"op": "locate"}).get("api_urls") or self._urls

    def _say(self, trouble: str, *, is_news: bool) -> None:
        self._worker.tell("progress", trouble)
        if is_news:
            hint = "if that address is wrong from here, set the orchestrator's WAYBILL_ADVERTISE_URL"
            print(f"waybill: a step {trouble}; {hint}", file=sys.stderr)

    @contextmanager
    def _exchange(
        self, url: str, method: str, sha256: str, body: Iterable[bytes] | None = None, size: int = 0
    ) -> Iterator[HTTPResponse]:
        connection, path = _connection_to(url)
        headers = {"Authorization": f"Bearer {self._token}", "Content-Length": str(size)}
        with closing(connection):
            connection.connect()
            connection.sock.settimeout(self._silence)
            try:
                with suppress(BrokenPipeError, ConnectionResetError):  # a refusal may come before the body has gone
                    connection.request(method, f"{path}{ARTIFACTS_PATH}/{sha256}", body, headers)
                response = connection.getresponse()
            except TimeoutError:
                self._silence = min(2 * self._silence, MAX_SILENCE_SECONDS)
                raise
            with response:
                if response.status not in (200, 204):
                    raise _refusal(response)
                yield response

    def _moving(self, file: BinaryIO) -> Iterator[bytes]:
        for chunk in chunks_of(file):
            if time.monotonic() - self._clock_stopped_at > 1:
                self._stop_clock()
            yield chunk

    def _stop_clock(self) -> None:
        """For a bounded time, so that the timeout runs again if this process is killed."""
        self._clock_stopped_at = time.monotonic()
        self._worker.tell("transfer", self._silence + 2 * CONNECT_SECONDS + MAX_PAUSE_SECONDS)

    @contextmanager
    def _off_the_clock(self) -> Iterator[None]:
        with self._lock:
            self._transfers += 1
        try:
            yield
        finally:
            with self._lock:
                self._transfers -= 1
                if not self._transfers:
                    self._worker.tell("transfer", 0.0)


def _connection_to(url: str) -> tuple[HTTPConnection, str]:
    from http.client import HTTPConnection, HTTPSConnection
    from urllib.parse import urlsplit

    parts = urlsplit(url)
    kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
    return kind(parts.netloc, timeout=CONNECT_SECONDS), parts.path.rstrip("/")


def _refusal(response: HTTPResponse) -> Exception:
    """Only the orchestrator's own word is final. A proxy, or another fleet at that address, is an outage."""
    try:
        answer = from_json(response.read(64 * 1024))
        said = answer["error"]
    except (ValueError, LookupError, TypeError):
        return ConnectionError(f"HTTP {response.status}")
    if answer.get("rule") == CLOSED_RULE:
        return AttemptClosed(said)
    return MissingArtifact(said) if response.status in _FINAL_STATUSES else ConnectionError(said)
