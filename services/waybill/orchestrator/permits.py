"""Gives each attempt of a fleet its token and its artifacts, and keeps its reports to what it could read."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from waybill.contracts.envelope import CallRequest, CallResult, Ending, Failed, FailedBody, FromOwner, Report, Request
from waybill.contracts.references import named_in
from waybill.contracts.topology import Speaker
from waybill.core.events import Received, Unproven
from waybill.core.provenance import unproven
from waybill.core.turn import Turn
from waybill.ledger.database import Row
from waybill.ledger.grants import granted_in, granted_to, read_secret
from waybill.ledger.transaction import Parcel, Transaction

TOKEN_PREFIX = "attempt."


class AttemptName(NamedTuple):
    """A dispatch number is granted at most once, so it names one attempt."""

    project: str
    dispatch: int
    task_id: str

    @property
    def run_id(self) -> str:
        return self.task_id.partition("/")[0]

    def token(self, secret: str) -> str:
        said = f"{self.project} {self.dispatch} {self.task_id}".encode()
        signature = blake2b(said, key=secret.encode(), digest_size=16).hexdigest()
        return f"{TOKEN_PREFIX}{signature}.{urlsafe_b64encode(said).decode()}"

    def is_signed(self, token: str, secret: str) -> bool:
        return hmac.compare_digest(token.encode(), self.token(secret).encode())


def claimed_by(token: str) -> AttemptName | None:
    """What a token says of itself, unchecked."""
    try:
        project, dispatch, task = urlsafe_b64decode(token.rpartition(".")[2]).decode().split(" ", 2)
        name = AttemptName(project, int(dispatch), task)
    except ValueError:
        return None
    return name if 0 < name.dispatch < 2**53 and "\0" not in project + task else None


class Permits:
    def __init__(self, api_urls: list[str]) -> None:
        self._api_urls = api_urls
        self._secret = ""

    async def vet(self, locked: Transaction, report: Report, payload: bytes, by: Speaker, repeat: bool) -> Received:
        """An ending that names what the attempt could not read fails the step. Such a call is refused."""
        may_name = b"sha256" in payload or b"\\u00" in payload  # JSON can spell any letter as an escape
        if may_name and isinstance(report, FromOwner) and (names := named_in(report)):
            run_id = report.task_id.partition("/")[0]
            if others := names - await granted_to(locked.session, locked.project, run_id, report.dispatch, names):
                why = f"the attempt named artifact {min(others)}, which it was not given and did not write"
                if isinstance(report, CallRequest):
                    return Received(report, by, repeat, objection=why)
                report = _failed(report, why)
        return Received(report, by, repeat)

    async def sign(self, locked: Transaction, turn: Turn) -> None:
        secret = self._secret or await read_secret(locked.session, locked.project)
        if locked.head.last_turn:  # before that, the project's row may yet be rolled back
            self._secret = secret
        for _, envelope in turn.mail:
            if isinstance(envelope, Request):
                name = AttemptName(envelope.project, envelope.dispatch, envelope.task_id)
                envelope.authorization_ref, envelope.body.api_urls = name.token(secret), self._api_urls
            elif isinstance(envelope, CallResult) and envelope.body.outcome == "located":
                envelope.body.api_urls = self._api_urls

    async def unproven(self, locked: Transaction, turn: Turn, first: int) -> list[Unproven]:
        """Among the turn's mail from `first` on."""
        found = []
        for _, it in turn.mail[first:]:
            has_artifacts = isinstance(it, Request) and (it.body.files or "sha256" in it.input_ref)
            if has_artifacts and (step := turn.state.steps[it.task_id]) and (names := unproven(turn.state, step)):
                names -= await granted_in(locked.session, locked.project, it.run_id, names)
                found += [Unproven(it.task_id, it.dispatch, min(names))] if names else []
        return found

    def grants(self, turn: Turn, parcels: Sequence[Parcel]) -> list[Row]:
        """For all that the turn's requests and answers name, unless it has already withdrawn them."""
        if not any(b'"sha256"' in parcel.message for parcel in parcels):
            return []
        return [
            (envelope.run_id, name, envelope.dispatch)
            for _, envelope in turn.mail
            if (step := turn.state.steps.get(envelope.task_id)) and step.lane and step.dispatch == envelope.dispatch
            for name in named_in(envelope)
        ]


def _failed(report: Report, why: str) -> Failed:
    ending: Ending = report.body  # type: ignore[union-attr, assignment]
    kept = ending.model_dump(include={"started_at", "accepted_at", "usage", "slept_seconds", "ticket", "spare_tickets"})
    header = report.model_dump(exclude={"kind", "body", "input_ref"})
    return Failed(**header, kind="step.failed", body=FailedBody(reason="error", error=why, **kept))
