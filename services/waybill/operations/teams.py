"""A fleet's team: its versions, mailboxes and broker logins."""

import re
import time

from waybill.contracts import topology
from waybill.contracts.errors import Refused, Unavailable, WaybillError, nearest
from waybill.contracts.team import Team
from waybill.files import parse_team
from waybill.operations.backend import Backend
from waybill.operations.listings import AppliedTeam, TeamVersion
from waybill.operations.requests import ApplyTeamRequest, Nothing


async def show_team(backend: Backend, request: Nothing) -> TeamVersion:
    """The team that is in force."""
    version, team = await backend.ledger.teams.current() if backend.is_fleet else (None, await backend.team())
    return TeamVersion(
        version=version,
        agents={name: spec.model_dump(exclude_defaults=True) for name, spec in team.agents.items()},
        revisions={name: spec.revision for name, spec in team.agents.items()},
        limits={key: limit.model_dump(exclude_none=True) for key, limit in team.limits.items()},
        repos=list(team.repos),
        approve=team.policy.approve,
        notify=team.policy.notify and _without_secret(team.policy.notify),
    )


def _without_secret(url: str) -> str:
    """A webhook's key may be in its login, path or query. An `@` after a slash could be in either."""
    found = re.fullmatch(r"(https?://)(?:[^/?#]*@)?([^/?#@]*)[^@]*", url)
    return f"{found[1]}{found[2]}/…" if found else "…"


async def apply_team(backend: Backend, request: ApplyTeamRequest) -> AppliedTeam:
    """Put a new version of the team in force, with a mailbox and a confined broker login for each agent."""
    if not backend.is_fleet:
        raise Refused(
            "only a fleet has team versions; `waybill run` and `waybill up` read the team file when they start. "
            "To reach a fleet, set WAYBILL_URL and WAYBILL_TOKEN"
        )
    team, ledger = parse_team(request.team), backend.ledger
    manages_logins = bool(backend.settings.broker_management_url)
    for agent in request.rotate:
        if agent not in team.agents:
            raise Refused(f"cannot rotate a login: the team has no agent {agent!r}{nearest(agent, team.agents)}")
        if not manages_logins:
            raise Refused("cannot rotate a login: the orchestrator has no WAYBILL_BROKER_MANAGEMENT_URL")
    earlier_version, earlier = await ledger.teams.current()
    version = await ledger.teams.apply(team, time.time())
    await backend.team(fresh=True)
    applied = AppliedTeam(
        version=version,
        changed=version != earlier_version,
        manages_logins=manages_logins,
        logins={},
        removed_logins=[],
        problems=[],
    )
    try:
        await backend.orchestrator.broker.declare(*(topology.mailbox(ledger.project, agent) for agent in team.agents))
    except Unavailable as error:
        applied.problems.append(f"the mailboxes will be made when the broker is back: {error}")
    if manages_logins:
        try:
            await _update_logins(backend, team, earlier, request.rotate, applied)
        except WaybillError as error:  # the passwords that were made so far must still be shown
            applied.problems.append(f"the logins are not up to date, so apply the team again: {error}")
    return applied


async def _update_logins(backend: Backend, team: Team, earlier: Team, rotate: list[str], applied: AppliedTeam) -> None:
    from waybill.broker.logins import ensure_login, remove_login

    where = backend.settings.broker_url, backend.settings.broker_management_url, backend.ledger.project
    # Of every version, since an earlier removal may have failed.
    for agent in sorted(await backend.ledger.history.agents_ever() - team.agents.keys()):
        await remove_login(*where, agent)
        if agent in earlier.agents:
            applied.removed_logins.append(agent)
    for agent in team.agents:
        if url := await ensure_login(*where, agent, rotate=agent in rotate):
            applied.logins[agent] = url
