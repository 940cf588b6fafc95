"""Gives every command the option `--project`."""

import os
import re
from typing import Annotated, Any

from typer import Option, Typer
from typer.core import TyperGroup
from typer.main import get_command

_HELP = "Default: WAYBILL_PROJECT, the token's project, or `default`."
_SUGGESTED = r"(?:(?<=`)|(?<=: )|(?<=  ))waybill (?=[a-z])"
_chosen: list[str] = []


class ProjectGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        donor = Typer(add_completion=False)  # Typer makes options only from a function's parameters
        donor.command()(_with_option)
        option = get_command(donor).params[0]
        option.expose_value = False
        _offer(self, option)


def in_project(text: str) -> str:
    """The commands that a message suggests must reach the project that was named on the command line."""
    return re.sub(_SUGGESTED, lambda _: f"waybill --project {_chosen[-1]} ", text) if _chosen else text


def _offer(command: Any, option: object) -> None:
    command.params.append(option)
    for name, inner in getattr(command, "commands", {}).items():
        if name != "step":  # an agent's calls go to its own attempt
            _offer(inner, option)


def _choose(project: str | None) -> None:
    if project is not None:
        # A blank one, as from an unset shell variable, must be refused and not mean the default.
        os.environ["WAYBILL_PROJECT"] = project or " "
        _chosen.append(project)


def _with_option(project: Annotated[str | None, Option(metavar="NAME", help=_HELP, callback=_choose)] = None) -> None:
    pass
