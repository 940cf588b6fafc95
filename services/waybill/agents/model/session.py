"""One attempt of a model agent: what its conversations and tools share."""

import secrets
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_ai.models import Model

from waybill.agents.context import AsyncContext
from waybill.agents.model.access import Access
from waybill.agents.model.changes import Watched
from waybill.agents.model.spending import Spending
from waybill.agents.model.transcript import Transcript
from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.editable import led_to_worktree
from waybill.contracts.team import AgentSpec
from waybill.contracts.tools import ToolSpec

CONVERSATION = "main"  # in the keys of the journal, so that it cannot change under runs that are under way


class Setup(NamedTuple):
    """What is loaded once, before runners are forked."""

    spec: AgentSpec
    access: Access
    model: Model
    team_folder: Path
    tools: list[ToolSpec]
    functions: dict[str, Any]
    environment: dict[str, str]
    """For the programs that it starts."""
    secrets: dict[str, str]
    """By variable. They are no longer in this process's environment."""


class Session:
    def __init__(self, setup: Setup, attempt: Attempt) -> None:
        self.setup = setup
        self.attempt = attempt
        self.ctx = AsyncContext(attempt, attempt.store, attempt.identity, attempt.terms)
        self.spending = Spending(self.ctx, setup.spec)
        self.transcript = Transcript(attempt)
        self._mark: str | None = None

    @cached_property
    def folders(self) -> list[Path]:
        """Where its tools work; then the attempt's own folder, if that is another."""
        return list(dict.fromkeys([self.attempt.work_folder(), self.attempt.folder()]))

    @property
    def environment(self) -> dict[str, str]:
        folder = {"WAYBILL_STEP_DIR": str(self.attempt.folder())}
        return led_to_worktree({**self.setup.environment, **self.attempt.variables(), **folder})

    def watch_folders(self) -> list[Watched]:
        return [Watched(folder, is_worktree=folder != self.attempt.folder()) for folder in self.folders]

    async def mark(self) -> str:
        """Sets this step's effects apart from those of other steps and rounds, since keys hold for the run."""
        self._mark = self._mark or await self.ctx.once("mark", lambda: secrets.token_hex(6))
        return self._mark
