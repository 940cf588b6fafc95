"""The projects that a caller may act in."""

from waybill.contracts.calls import Message
from waybill.ledger import list_projects
from waybill.operations.backend import Backend
from waybill.operations.callers import CALLER
from waybill.operations.requests import Nothing


class ProjectNames(Message):
    projects: list[str]


async def projects(backend: Backend, request: Nothing) -> ProjectNames:
    """A token's own project; for the operator, all that are served or stored."""
    caller = CALLER.get()
    others = () if caller.home_project else (*backend.served_beside, *await list_projects(backend.ledger.database))
    return ProjectNames(projects=sorted({caller.project, *others}))
