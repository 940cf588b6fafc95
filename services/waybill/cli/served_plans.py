"""The plans that `--a2a` names."""

import re
from pathlib import Path

from waybill.contracts.errors import Refused
from waybill.contracts.team import Team
from waybill.core.graph import Graph
from waybill.extras import require_extra
from waybill.files import load_plan


def served_plans(paths: list[Path] | None, team: Team | None) -> dict[str, Graph]:
    """By the name in their address: the plan's own, or else its file's."""
    graphs: dict[str, Graph] = {}
    for path in paths or ():
        require_extra("a2a", "--a2a")
        file = load_plan(path)
        if team:
            file.check_team(team)
        name = file.graph.plan.name or path.stem
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,32}", name):
            raise Refused(
                f"{path}: {name!r} cannot be part of an address; give a `name` of up to 32 letters, digits, _ and -"
            )
        if name in graphs:
            raise Refused(f"{path}: another plan is served as {name!r}; give it a `name` of its own")
        graphs[name] = file.graph
    return graphs
