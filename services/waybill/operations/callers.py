"""Who asks, and what each role allows."""

import os
import pwd
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

from waybill.contracts.errors import Denied

Role = Literal["admin", "submit", "approve", "read"]
ROLES: tuple[Role, ...] = get_args(Role)
OPERATOR = "operator"  # the name of the token that an orchestrator is started with


@dataclass(frozen=True)
class Caller:
    name: str
    roles: frozenset[Role]
    project: str  # the one that it acts in
    home_project: str | None  # the only one that it may act in; None for an operator, who may act in any
    kind: Literal["token", "user"] = "token"

    @property
    def actor(self) -> str:
        """As receipts name it."""
        return f"{self.kind}:{self.name}"

    def has(self, role: Role) -> bool:
        """`admin` includes every role, and every role includes `read`."""
        return role in self.roles or "admin" in self.roles or (role == "read" and bool(self.roles))

    def require(self, role: Role, action: str) -> None:
        """Raises Denied, which names the rule."""
        if self.home_project not in (None, self.project):
            why = f"token {self.name!r} belongs to project {self.home_project!r}, and cannot act in {self.project!r}"
            raise Denied(why, "project")
        if not self.has(role):
            held = ", ".join(sorted(self.roles)) or "none"
            raise Denied(f"{action} needs the role {role!r}; token {self.name!r} has {held}", "role")


CALLER: ContextVar[Caller] = ContextVar("caller")  # set while an operation is performed


def local_caller(project: str) -> Caller:
    """Whoever can open the ledger's file can do anything to it."""
    return Caller(_login(), frozenset(ROLES), project, None, "user")


@cache
def _login() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # as in a container that is run under an id of the host's
        return f"uid-{os.getuid()}"
