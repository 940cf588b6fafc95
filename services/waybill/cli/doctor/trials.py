"""A plan's test commands, on the commit that a run would start from. If they fail there, no round can pass."""

from collections.abc import AsyncIterator
from pathlib import Path
from tempfile import TemporaryDirectory

from waybill.cli.doctor import Result
from waybill.cli.text import tell
from waybill.contracts.receipt import State
from waybill.contracts.team import AgentSpec, Policy
from waybill.core.encoding import shorten
from waybill.core.graph import Graph
from waybill.files import parse_plan
from waybill.operations.embedded import embedded
from waybill.operations.team_file import TeamFile
from waybill.settings import Settings

_IDLE = "waybill-doctor"
_PATIENCE = "10m"
_ADVICE = (
    "That is right only if the work is to mend it. Otherwise each round would fail: a worktree lacks the files that "
    "git ignores, so make them in the repository's `setup`"
)


async def try_checks(graph: Graph, team_file: TeamFile, settings: Settings) -> AsyncIterator[Result]:
    agents = team_file.team.agents
    named = ((node.spec.repo, check.agent) for node in graph.nodes.values() for check in node.spec.accept)
    for repo, name in dict.fromkeys(named):
        if repo and name in agents and _is_free(agents[name]):
            tell(f"running {name} in a fresh worktree of {repo}")
            error = await _failure(repo, name, team_file, settings)
            if error is None:
                yield Result("ok", f"check {name}", f"it passes in a fresh worktree of {repo}")
            else:
                text = (
                    f"it fails in a fresh worktree of {repo}, with nothing changed. {_ADVICE}\n{shorten(error, 1_500)}"
                )
                yield Result("warning", f"check {name}", text)


def _is_free(spec: AgentSpec) -> bool:
    """A command with a key, a capability or a verdict of its own may ask a model, or act on the world."""
    return spec.kind == "command" and spec.output == "text" and not spec.env and set(spec.capabilities) <= {"read"}


async def _failure(repo: str, name: str, team_file: TeamFile, settings: Settings) -> str | None:
    """As the check of a step that does nothing, in a home that is then removed."""
    agents = team_file.team.agents | {_IDLE: AgentSpec(command=["true"])}
    team = team_file.team.model_copy(update={"agents": agents, "policy": Policy(approve=[])})
    step = {"id": "trial", "agent": _IDLE, "repo": repo, "accept": [{"agent": name}], "max_attempts": 1}
    plan = parse_plan({"on_failure": "abort_plan", "steps": [step | {"timeout": _PATIENCE}]})
    with TemporaryDirectory(prefix="waybill-doctor-", ignore_cleanup_errors=True) as home:
        apart = settings.model_copy(update={"home": Path(home)})
        async with embedded(apart, team_file._replace(team=team), [name, _IDLE]) as client:
            result = await client.wait(await client.submit(plan), steps=True)
    trial = (result.steps or {}).get("trial")
    return None if trial and trial.state == State.VERIFIED else (trial and trial.error) or result.error
