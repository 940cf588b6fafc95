"""Artifacts in an S3-compatible bucket.

A bucket has no locks, so two empty objects keep a use and a removal apart. A use writes `used/SHA` and then looks for
`removing/SHA`; a removal does the opposite. At least one of them sees the other, and gives way.
"""

from __future__ import annotations

import copy
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Self

from yarl import URL

from waybill.artifacts.base import CHUNK_BYTES, SIGNATURES, ArtifactStore, Stored, absent, chunks_of, damaged, fill
from waybill.contracts.errors import Refused, Unavailable
from waybill.contracts.values import Reference
from waybill.extras import how_to_install

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import S3Credential, S3Store

PART_BYTES = 8 * 1024**2  # S3 takes 10,000 parts, which must hold MAX_ARTIFACT_BYTES
REMOVAL_SECONDS = 600.0  # a removal that has been announced for longer has died
_BAD_URL = (
    "WAYBILL_ARTIFACTS_URL must look like https://KEY_ID:SECRET@HOST/BUCKET, with an optional /PREFIX and "
    "?region=NAME, and with any of / ? # @ in the secret percent-encoded"
)


class ArtifactBucket(ArtifactStore):
    def __init__(self, address: str, scratch: Path) -> None:
        """Transfers pass through nameless files in `scratch`. Connects to nothing yet."""
        try:
            url = URL(address)
        except ValueError:  # its text may quote the secret
            raise Refused(_BAD_URL) from None
        bucket, _, prefix = url.path.strip("/").partition("/")
        if url.scheme not in ("http", "https") or not (url.user and url.password and url.host and bucket):
            raise Refused(_BAD_URL)
        if url.query.keys() - {"region"}:
            raise Refused(_BAD_URL)
        self._store = _connect(url, bucket)
        self._bucket = bucket
        self._prefix = f"{prefix}/" if prefix else ""
        self._scratch = scratch

    def __str__(self) -> str:
        return f"s3://{self._bucket}/{self._prefix}"

    def of_project(self, project: str) -> Self:
        within = copy.copy(self)
        within._prefix = f"{self._prefix}{project}/"
        return within

    def sign(self, name: str) -> None:
        with self._reaching():
            self._store.put(f"{self._prefix}{SIGNATURES}/{name}", b"")

    def signatures(self) -> set[str]:
        return {about["path"].rpartition("/")[2] for about in self._under(f"{SIGNATURES}/")}

    def put(self, source: BinaryIO) -> Reference:
        with tempfile.TemporaryFile(dir=self._scratch) as file:
            reference = fill(file, chunks_of(source))
            with self._reaching():
                self._note_use(reference["sha256"])
                self._store.put(self._prefix + reference["sha256"], file, chunk_size=PART_BYTES, max_concurrency=4)
        return reference

    def open(self, sha256: str) -> BinaryIO:
        with ExitStack() as unless_whole:
            file = unless_whole.enter_context(tempfile.TemporaryFile(dir=self._scratch))
            if fill(file, self.chunks(sha256))["sha256"] != sha256:
                raise damaged(sha256, self)
            unless_whole.pop_all()
            return file

    def touch(self, sha256: str) -> int | None:
        with self._reaching():
            if self._about(sha256) is None:
                return None
            self._note_use(sha256)
            about = self._about(sha256)
            return about["size"] if about else None

    def listing(self) -> Iterator[Stored]:
        for about in self._under(""):
            if re.fullmatch("[0-9a-f]{64}", name := about["path"].removeprefix(self._prefix)):
                yield Stored(name, about["size"], _written_by(about))

    def chunks(self, sha256: str) -> Iterator[bytes]:
        with self._reaching():
            try:
                found = self._store.get(self._prefix + sha256)
            except FileNotFoundError:
                raise absent(sha256, self) from None
            yield from map(bytes, found.stream(CHUNK_BYTES))

    def remove(self, sha256: str, unused_since: float) -> bool:
        with self._reaching():
            self._store.put(f"{self._prefix}removing/{sha256}", b"")
            artifact, used = self._about(sha256), self._about(f"used/{sha256}")
            is_unused = artifact is not None and _written_by(used or artifact) < unused_since
            for name in (sha256, f"used/{sha256}") if is_unused else ():
                self._delete(name)
            self._delete(f"removing/{sha256}")
            return is_unused

    def remove_leftovers(self, before: float) -> None:
        for about in self._under("removing/"):
            if _written_by(about) < min(before, time.time() - REMOVAL_SECONDS):
                with self._reaching():
                    self._delete(about["path"].removeprefix(self._prefix))

    def _note_use(self, sha256: str) -> None:
        self._store.put(f"{self._prefix}used/{sha256}", b"")
        while (removal := self._about(f"removing/{sha256}")) and _written_by(removal) > time.time() - REMOVAL_SECONDS:
            time.sleep(0.2)

    def _about(self, name: str) -> ObjectMeta | None:
        with suppress(FileNotFoundError):
            return self._store.head(self._prefix + name)
        return None

    def _delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._store.delete(self._prefix + name)

    def _under(self, folder: str) -> Iterator[ObjectMeta]:
        with self._reaching():
            for page in self._store.list(self._prefix + folder, chunk_size=1_000):
                yield from page

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        """A refused login is an outage too: the operator can mend it, and no step should fail meanwhile."""
        from obstore.exceptions import BaseError

        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            cause = str(error).partition("\n\nDebug source")[0]
            raise Unavailable(f"the artifact store {self} cannot be used: {' '.join(cause.split())[:600]}") from None


def _written_by(about: ObjectMeta) -> float:
    return about["last_modified"].timestamp() + 1  # a bucket drops the fraction of the second


def _connect(url: URL, bucket: str) -> S3Store:
    try:
        from obstore.store import S3Store
    except ImportError:
        raise Refused(how_to_install("s3", "WAYBILL_ARTIFACTS_URL")) from None

    # A provider outranks all that obstore finds by itself: variables, token files and metadata services.
    def login() -> S3Credential:
        return {"access_key_id": url.user or "", "secret_access_key": url.password or "", "expires_at": None}

    endpoint = str(url.origin())
    return S3Store(
        bucket,
        credential_provider=login,
        endpoint=endpoint,
        aws_endpoint_url_s3=endpoint,
        region=url.query.get("region", "us-east-1"),
        virtual_hosted_style_request=False,
        skip_signature=False,
        disable_bulk_delete=True,  # which some compatible servers lack
        client_options={"allow_http": url.scheme == "http", "timeout": "6h", "read_timeout": "60s"},
        retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=30)},
    )
