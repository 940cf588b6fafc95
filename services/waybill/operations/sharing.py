"""Ledgers that keep their artifacts in one place. Each would take the other's for leftovers, and free them."""

import asyncio
from hashlib import sha256

from waybill.artifacts.base import SIGNATURES
from waybill.artifacts.folder import ArtifactFolder
from waybill.contracts.errors import Refused
from waybill.ledger import list_projects
from waybill.ledger.grants import read_secret
from waybill.operations.backend import Backend
from waybill.operations.home import ledger_file


def _signature(secret: str) -> str:
    """From a project's secret, since that outlasts a restore, and the ledger's id does not."""
    return sha256(secret.encode()).hexdigest()[:16]


async def sign_store(backend: Backend) -> None:
    async with backend.ledger.transaction() as locked:
        secret = await read_secret(locked.session, locked.project)
    await asyncio.to_thread(backend.orchestrator.artifacts.sign, _signature(secret))


async def check_store_is_own(backend: Backend) -> None:
    """An embedded ledger signs nothing: it lies beside its artifacts."""
    store, database = backend.orchestrator.artifacts, backend.ledger.database
    projects = await list_projects(database)
    async with database.reading() as session:
        own = {_signature(await read_secret(session, project)) for project in projects}
    others = [f"{store}{SIGNATURES}/{name}" for name in sorted(await asyncio.to_thread(store.signatures) - own)]
    if backend.is_fleet and isinstance(store, ArtifactFolder) and ledger_file(backend.settings.home).exists():
        others.append(str(ledger_file(backend.settings.home)))
    if others:
        raise Refused(
            f"no artifact was removed, since another ledger keeps its own in {store} too. Give each its own "
            f"WAYBILL_HOME or prefix; once the other has gone from here, remove {' and '.join(others)}"
        )
