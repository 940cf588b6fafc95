"""The plan, team and inputs that a command is given."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from waybill.cli.text import counted, show, show_json
from waybill.contracts.errors import Refused
from waybill.contracts.team import BUILT_IN_AGENTS, Team
from waybill.core.encoding import clean, shorten
from waybill.core.validation import bind_inputs, parse_input
from waybill.files import PlanFile, load_plan, load_team
from waybill.files.loading import typed_path
from waybill.files.reading import read_text
from waybill.operations.patience import patiently
from waybill.operations.plans import agents_of
from waybill.operations.team_file import DEFAULT_TEAM, TeamFile
from waybill.settings import load_settings

if TYPE_CHECKING:
    from waybill.operations.client import Client


def find_team(plan: PlanFile, given: Path | None) -> TeamFile | None:
    """The one given, the plan's own, or the default one: here, or else beside the plan."""
    if given is None and plan.team is not None:
        return TeamFile(plan.team, plan.path)
    for path in [given] if given else filter(Path.exists, [DEFAULT_TEAM, plan.path.parent / DEFAULT_TEAM]):
        return TeamFile(load_team(path), path)
    return None if agents_of(plan.graph).difference(BUILT_IN_AGENTS) else TeamFile(Team())


def checked_team(plan: PlanFile, given: Path | None) -> TeamFile:
    team_file = find_team(plan, given)
    if team_file is None:
        raise Refused(
            f"{plan.path} names agents, but there is no {DEFAULT_TEAM} here or beside it; "
            "give --team FILE, or put 'agents:' in the plan"
        )
    plan.check_team(team_file.team)
    return team_file


async def fleet_team(client: "Client", patience_seconds: float = 0) -> Team:
    """As far as the fleet shows it."""
    from waybill.operations import table
    from waybill.operations.requests import Nothing

    shown = await patiently(lambda: client.call(table.TEAM_SHOW, Nothing()), patience_seconds, client.on_outage)
    return Team.model_validate({"agents": shown.agents, "policy": {"approve": shown.approve}})


async def check_approvals(plan: PlanFile, client: "Client") -> None:
    if plan.approvals and load_settings().api_url():
        from waybill.operations.client import SUBMIT_PATIENCE_SECONDS

        plan.check_approvals(await fleet_team(client, SUBMIT_PATIENCE_SECONDS))


def read_inputs(plan: PlanFile, pairs: list[str]) -> dict[str, Any]:
    """Checked against the plan. Each file is a Path, for the client to upload."""
    given = given_inputs(plan, pairs)
    for name, path in plan.default_files().items():
        if name not in given:
            given[name] = _file(name, path)
    files: dict[str, Any] = {
        name: {"name": it.name, "sha256": "0" * 64, "size": 0} for name, it in given.items() if isinstance(it, Path)
    }
    bind_inputs(plan.graph.plan, given | files)
    return given


def given_inputs(plan: PlanFile, pairs: list[str]) -> dict[str, Any]:
    specs, given = plan.graph.plan.inputs, dict[str, Any]()
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if clean(pair) != pair:
            raise Refused(f"--input {shorten(pair, 60)!r} is not valid UTF-8; pass other bytes as a file input")
        if not equals:
            raise Refused(f"--input takes NAME=VALUE, not {shorten(pair, 60)!r}")
        if name in given:
            raise Refused(f"--input {name} is given twice")
        if name not in specs:
            given[name] = text  # refused when the inputs are bound, with the nearest spelling
        elif specs[name].type == "file":
            given[name] = _file(name, typed_path(Path(), text))
        elif specs[name].type == "path":
            given[name] = str(typed_path(Path.cwd(), text))  # agents start in the team's folder, not here
        elif specs[name].type == "json" and text.startswith("@"):  # which no JSON begins with
            given[name] = parse_input(name, specs[name], read_text(typed_path(Path(), text[1:])))
        else:
            given[name] = parse_input(name, specs[name], text)
    return given


def _file(name: str, path: Path) -> Path:
    if not path.is_file():
        raise Refused(f"inputs.{name}: {path} {'is not a regular file' if path.exists() else 'does not exist'}")
    try:
        path.open("rb").close()
    except OSError as error:
        raise Refused(f"inputs.{name}: {path} cannot be read: {error.strerror}") from None
    return path


async def validate(path: Path, pairs: list[str], team_path: Path | None, as_json: bool) -> None:
    plan, settings = load_plan(path), load_settings()
    if team_path is None and settings.url and find_team(plan, None) is None:
        from waybill.operations.connecting import connect

        async with connect(settings) as client:
            plan.check_team(await fleet_team(client))
        source = "the fleet"
    else:
        source = str(checked_team(plan, team_path).path or "built-in agents")
    if pairs:
        read_inputs(plan, pairs)
    steps = len(plan.graph.nodes) - 1
    if as_json:
        show_json({"valid": True, "steps": steps, "agents": sorted(agents_of(plan.graph)), "team": clean(source)})
    else:
        show(f"{path} is valid: {counted(steps, 'step')}, with the team of {source}")
