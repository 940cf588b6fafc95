"""The little that the ledger needs from a database. Queries are written once, with `$1` and `= ANY($2)`.

In a SELECT with no order or aggregate, `= EACH($2)` means the same of texts, and looks each one up in an index.
"""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

Row = Sequence[Any]


@dataclass(frozen=True, eq=False)
class Table:
    """How rows are written in bulk. Each table also has a column for the project, which rows leave out."""

    name: str
    columns: dict[str, str]  # with their PostgreSQL types
    on_conflict: str = ""
    project_column: str = "project"


class Session(Protocol):
    async def fetch(self, query: str, *arguments: Any) -> Sequence[Row]: ...

    async def write(self, project: str, rows: dict[Table, list[Row]]) -> None: ...

    async def run_script(self, script: str) -> None: ...


class Database(Protocol):
    """Raises Unavailable while it cannot be reached. A session must not wait for anything else."""

    dialect: str
    row_lock: str  # ends a SELECT that locks its rows
    schema_lock: str  # a statement that keeps other migrations out

    def reading(self) -> AbstractAsyncContextManager[Session]:
        """Sees one snapshot."""

    def writing(self) -> AbstractAsyncContextManager[Session]:
        """Commits durably at the end of the block."""

    async def write_if(self, project: str, rows: dict[Table, list[Row]], condition: str, *arguments: Any) -> bool:
        """A whole commit, if the query finds a row. Its `$1` is the project, and the arguments follow."""

    async def place(self, session: Session) -> str:
        """Where the ledger is. A copy of it gives another answer."""

    async def close(self) -> None: ...
