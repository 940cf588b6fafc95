"""The one way in. Every interface performs an operation as a caller, whose role and project are checked here."""

import time
from contextlib import suppress

from waybill.broker.memory import MemoryBroker
from waybill.contracts.errors import Denied, Refused, Unavailable
from waybill.leases.memory import MemoryLeases
from waybill.ledger import Ledger
from waybill.ledger.tokens import find_tokens
from waybill.operations import tokens
from waybill.operations.backend import Backend
from waybill.operations.callers import CALLER, Caller, Role, local_caller
from waybill.operations.heads import SharedRead
from waybill.operations.table import In, Operation, Out
from waybill.orchestrator.desk import ASKER
from waybill.orchestrator.service import Orchestrator

__all__ = ["Caller", "Projects", "Role", "local_caller", "perform"]

REFUSAL_QUIET_SECONDS = 60.0  # the same refusal is noted once in this time, so that no caller can fill the ledger


class Projects:
    """Each project's backend. A fleet serves every project; an embedded process drives only those it is given."""

    def __init__(self, main: Backend, *others: Backend) -> None:
        self.main = main
        self._backends = {each.ledger.project: each for each in (main, *others)}
        for backend in self._backends.values():
            backend.served_beside = list(self._backends)
        self._unserved: Orchestrator | None = None
        self._tokens = SharedRead(lambda hashes: find_tokens(main.ledger.database, hashes))
        self._refused_at: dict[tuple[str | None, str, str, str], float] = {}

    async def caller_with(self, token: str) -> Caller | None:
        """Whose stored token this is. No answer is cached, so a revocation holds at once on every orchestrator."""
        digest = tokens.hash_of(token)
        stored = (await self._tokens.read(digest)).get(digest)
        return tokens.caller_with(stored) if stored else None

    def backend(self, project: str) -> Backend:
        """Checks nothing: see `check`."""
        if project not in self._backends:
            settings = self.main.settings.model_copy(update={"project": project})
            backend = self._backends[project] = Backend(self._orchestrator_of_others(), settings)
            backend.is_served = self.main.is_fleet
        return self._backends[project]

    def served(self) -> list[Backend]:
        names = self.main.orchestrator.projects if self.main.is_fleet else list(self._backends)
        return [backend for backend in map(self.backend, names) if backend.is_served]

    async def check(self, caller: Caller, action: str, *roles: Role | None) -> Backend:
        """The backend of the caller's project. Raises Denied, and notes that in the actions of its own project."""
        try:
            for role in filter(None, roles):
                caller.require(role, action)
        except Denied as denied:
            now, refusal = time.time(), (caller.home_project, caller.actor, action, denied.rule)
            if caller.roles and now - self._refused_at.get(refusal, 0) > REFUSAL_QUIET_SECONDS:
                self._refused_at[refusal] = now
                ledger = Ledger(self.main.ledger.database, caller.home_project or caller.project)
                subject = caller.project if denied.rule == "project" else None
                with suppress(Unavailable):
                    await ledger.actions.add(now, caller.actor, action, subject, "refused", denied.rule)
            raise
        return self.backend(caller.project)

    def end_waits(self) -> None:
        for backend in self._backends.values():
            backend.closing = True

    async def close(self) -> None:
        if self._unserved:
            await self._unserved.close()

    def _orchestrator_of_others(self) -> Orchestrator:
        main = self.main.orchestrator
        if self.main.is_fleet:
            return main
        self._unserved = self._unserved or Orchestrator(
            main.database,
            MemoryBroker(),
            MemoryLeases(),
            main.artifacts,
            lease_seconds=self.main.settings.lease_seconds,
            driver=None,
        )
        return self._unserved


async def perform(projects: Projects, caller: Caller, operation: Operation[In, Out], request: In) -> Out:
    """Raises Denied, or what the operation raises. The receipts that it causes name the caller."""
    backend = await projects.check(caller, operation.name, operation.role, operation.also)
    earlier_caller, earlier_asker = CALLER.set(caller), ASKER.set(caller.actor)
    try:
        if operation.role == "admin" and not operation.name.endswith(("/list", "/show")):
            return await _noted(backend, caller, operation, request)
        return await operation.handler(backend, request)
    finally:
        CALLER.reset(earlier_caller)
        ASKER.reset(earlier_asker)


async def _noted(backend: Backend, caller: Caller, operation: Operation[In, Out], request: In) -> Out:
    """What belongs to no run has no receipt, so it is noted as an action: beforehand, so that none is missed."""
    actions, outcome = backend.ledger.actions, "begun"
    subject = next(filter(None, (getattr(request, key, None) for key in ("name", "run_id", "letter_id"))), None)
    number = await actions.add(time.time(), caller.actor, operation.name, subject, outcome, None)
    try:
        result, outcome = await operation.handler(backend, request), "done"
        return result
    except Refused:
        outcome = "failed"
        raise
    finally:
        with suppress(Unavailable):
            await actions.settle(number, outcome)
