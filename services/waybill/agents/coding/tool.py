"""What Waybill needs from a coding tool, for one start of its program."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

from waybill.agents.prices import Tokens

Event = dict[str, Any]


@dataclass(frozen=True)
class Launch:
    """What the tool is to do, and all that it may do."""

    program: str
    environment: Mapping[str, str]
    folder: Path
    step_folder: Path  # with the step's `files` and out/
    private_folder: Path  # for files that only the program reads
    may_edit: bool
    may_use_network: bool
    allow: list[str]
    model: str | None
    base_url: str | None
    has_own_login: bool  # the team names its server or its key, so the user's own is not for it
    instructions: str | None
    schema: dict[str, Any] | None  # of its answer
    mcp_servers: dict[str, dict[str, Any]]  # by name: `command`, `args` and `env`
    session: str | None = None  # to resume
    max_cost_usd: float | None = None


class Start(NamedTuple):
    arguments: list[str]
    variables: dict[str, str]
    prompt: str


class Doing(NamedTuple):
    text: str


class Calling(NamedTuple):
    """One of its own tools."""

    id: str
    name: str


class Called(NamedTuple):
    id: str
    failed: bool


class Answering(NamedTuple):
    """The model that it is about to ask."""

    model: str


class Reply(NamedTuple):
    """One request to a model has been paid for. Unless it `is_last`, another follows."""

    tokens: Tokens
    is_last: bool


class Totals(NamedTuple):
    tokens: Tokens = Tokens()
    cost_usd: float | None = None


@dataclass(frozen=True)
class Ending:
    """The tool's last word. With any other kind than `answer`, `text` is the error."""

    kind: Literal["answer", "error", "transient", "rate_limit", "capped"]
    text: str
    session_totals: Totals | None = None  # with those of the session's earlier starts
    own_totals: Totals | None = None
    retry_after_seconds: float | None = None
    denied: list[str] = field(default_factory=list)


News = Doing | Calling | Called | Answering | Reply


class Tool:
    title: ClassVar[str]
    programs: ClassVar[tuple[str, ...]]
    provider: ClassVar[str | None]  # as genai-prices names it
    login_variables: ClassVar[re.Pattern[str]]
    key_variable: ClassVar[str]
    unknown_session: ClassVar[re.Pattern[str]]
    reports_cost: ClassVar[bool] = False
    poll_seconds: ClassVar[float | None] = None

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.session: str | None = None
        self.ending: Ending | None = None

    @classmethod
    def login(cls, environment: Mapping[str, str]) -> list[str]:
        """The names of the variables that it logs in with."""
        return [name for name in environment if cls.login_variables.fullmatch(name)]

    def start(self, prompt: str) -> Start:
        raise NotImplementedError

    def hear(self, event: Event) -> Iterator[News]:
        """One line of its stdout. Sets `session` and `ending`."""
        raise NotImplementedError

    def poll(self) -> Iterator[News]:
        """What it does not print."""
        return iter(())


def kind_of_status(status: int) -> Literal["error", "transient", "rate_limit"]:
    return "rate_limit" if status == 429 else "transient" if status in (408, 409) or status >= 500 else "error"


def action(name: str, arguments: Any, folder: Path) -> Doing:
    """A tool call in a few words."""
    known = ("command", "file_path", "path", "pattern", "url", "query")
    about = next((arguments[key] for key in known if key in arguments), "") if isinstance(arguments, dict) else ""
    return Doing(f"{name} {about}".replace(f"{folder}/", "").strip())
