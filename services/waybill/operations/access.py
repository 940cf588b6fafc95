"""The one way in. Every interface performs an operation as a caller, whose role and project are checked here."""

from waybill.broker.memory import MemoryBroker
from waybill.leases.memory import MemoryLeases
from waybill.operations.backend import Backend
from waybill.operations.callers import CALLER, Caller, Role, local_caller
from waybill.operations.table import In, Operation, Out
from waybill.orchestrator.desk import ASKER
from waybill.orchestrator.service import Orchestrator

__all__ = ["Caller", "Projects", "Role", "local_caller", "perform"]


class Projects:
    """Each project's backend. A fleet serves every project; an embedded process drives only those it is given."""

    def __init__(self, main: Backend, *others: Backend) -> None:
        self.main = main
        self._backends = {each.ledger.project: each for each in (main, *others)}
        self._unserved: Orchestrator | None = None

    def backend(self, project: str) -> Backend:
        """Checks nothing: see `admit`."""
        if project not in self._backends:
            settings = self.main.settings.model_copy(update={"project": project})
            self._backends[project] = Backend(self._orchestrator_of_others(), settings)
        return self._backends[project]

    def admit(self, caller: Caller, role: Role, action: str) -> Backend:
        """The backend of the caller's project, for what is no operation, such as a stream. Raises Denied."""
        caller.require(role, action)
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
    backend = projects.admit(caller, operation.role, operation.name)
    earlier_caller, earlier_asker = CALLER.set(caller), ASKER.set(caller.actor)
    try:
        return await operation.handler(backend, request)
    finally:
        CALLER.reset(earlier_caller)
        ASKER.reset(earlier_asker)
