"""`waybill mcp`: which agent the session is, and what must run beside it."""

import os
from contextlib import AsyncExitStack
from pathlib import Path

from waybill.cli.text import show, tell
from waybill.contracts.errors import Refused
from waybill.extras import require_extra
from waybill.files import load_team
from waybill.operations.team_file import DEFAULT_TEAM
from waybill.settings import load_settings


async def over_stdio(agent: str | None, path: Path | None, answers: bool) -> None:
    require_extra("mcp", "`waybill mcp`")
    from waybill.api.mcp.member import Member
    from waybill.api.mcp.sessions import session_server
    from waybill.api.mcp.tools import serve_stdio
    from waybill.operations.workplace import workplace

    settings, agent = load_settings(), _own_agent(agent, path)
    async with AsyncExitStack() as stack:
        place = await stack.enter_async_context(workplace(settings, path or DEFAULT_TEAM))
        if agent and settings.broker_url:
            from waybill.operations.working import fleet_worker

            await stack.enter_async_context(fleet_worker(place.settings, path or DEFAULT_TEAM, {agent}))
        member = Member(place, agent) if agent else None
        if member:
            stack.push_async_callback(member.close)
        await serve_stdio(session_server(place, member, answers=answers))


async def over_http(agent: str | None, path: Path | None, answers: bool) -> None:
    require_extra("mcp", "`waybill mcp`")
    from waybill.cli.serving import up

    settings, agent = load_settings(), _own_agent(agent, path)
    options = "&".join([f"agent={agent}"] * bool(agent) + ["answers=true"] * answers)
    address = f"/mcp{'?' * bool(options)}{options}"
    if settings.api_url():
        raise Refused(f"the server that WAYBILL_URL names serves MCP itself, at {address}")
    tell(f"MCP is at {address}, for a client that sends the token")
    await up(path, [], None)


async def for_attempt(delegate_to: list[str], handoff_to: list[str]) -> None:
    require_extra("mcp", "`waybill step mcp`")
    from waybill.agents.runner.relay import SOCKET_VARIABLE
    from waybill.api.mcp.attempt_link import Colleagues
    from waybill.api.mcp.attempt_tools import serve_attempt

    if not (relay := os.environ.get(SOCKET_VARIABLE)):
        raise Refused(f"this works only inside an agent's step: {SOCKET_VARIABLE} is not set")
    await serve_attempt(Path(relay), Colleagues(delegate_to, handoff_to))


async def configure(client: str | None, agent: str | None, path: Path | None, answers: bool, write: bool) -> None:
    from waybill.cli.mcp_clients import configuration, write_configuration

    if client is None:
        raise Refused("--write needs --config, with claude, codex or cursor")
    _own_agent(agent, path)
    options = ["--agent", agent] * bool(agent) + ["--allow-answers"] * answers
    if "project" in (settings := load_settings()).model_fields_set:
        options += ["--project", settings.project]
    arguments = [str(each) for each in options + ["--team", path] * bool(path)]
    if write:
        tell(write_configuration(client, Path.cwd(), arguments))
    else:
        show(configuration(client, Path.cwd(), arguments).rstrip())


def _own_agent(named: str | None, path: Path | None) -> str | None:
    """None for a session that only starts runs and looks at them."""
    if not (path or DEFAULT_TEAM.exists()):
        return named
    agents = load_team(path or DEFAULT_TEAM).agents
    if named:
        from waybill.operations.work import check_interactive

        check_interactive(named, {name: spec.model_dump() for name, spec in agents.items()})
        return named
    found = [name for name, spec in agents.items() if spec.interactive]
    if len(found) > 1:
        raise Refused(f"the team has several interactive agents ({', '.join(found)}); choose one with --agent")
    return found[0] if found else None
