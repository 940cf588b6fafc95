"""`up` and `orchestrator`."""

import asyncio
import re
import secrets
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path

from waybill.api.server import listen, serving
from waybill.api.service import Service
from waybill.api.sign_in import SHORT_LIFETIME_SECONDS, SignInLink
from waybill.cli.served_plans import served_plans
from waybill.cli.text import show
from waybill.contracts.errors import Refused
from waybill.contracts.fields import QUEUE_NAME_PATTERN
from waybill.files import load_team
from waybill.logs import log
from waybill.operations.access import Projects
from waybill.operations.backend import Backend
from waybill.operations.team_file import DEFAULT_TEAM, TeamFile
from waybill.settings import Settings, load_settings


async def up(path: Path | None, also: list[str], a2a: list[Path] | None) -> None:
    from waybill.operations.embedded import embedded

    settings, path = load_settings(), path or DEFAULT_TEAM
    if names := ", ".join(name for name in settings.fleet_variables if name != "WAYBILL_URL"):
        raise Refused(f"`waybill up` uses no server, but {names} is set; unset it, or run `waybill orchestrator`")
    if path == DEFAULT_TEAM and not path.exists():
        raise Refused(f"there is no {path} here; `waybill init` writes one, and --team FILE takes a plan's `agents:`")
    team_file, token = TeamFile(load_team(path), path), settings.token or secrets.token_urlsafe(32).lstrip("-")
    started, plans = asyncio.Event(), served_plans(a2a, team_file.team)
    started.set()
    teams = [(settings, team_file), *_other_projects(settings, also)]
    with listen(settings) as listener:
        async with AsyncExitStack() as stack:
            clients = [await stack.enter_async_context(embedded(*each, is_service=True)) for each in teams]
            service = Service(Projects(*(client.backend for client in clients)), token, started, a2a_plans=plans)
            # Beside a token of the user's own, the link is the only secret that is printed, perhaps into a log.
            link = SignInLink(service, SHORT_LIFETIME_SECONDS) if settings.token else SignInLink(service)
            url = await stack.enter_async_context(serving(service, listener))
            if not settings.token:
                show(f"export WAYBILL_URL={url} WAYBILL_TOKEN={token}")
            show(f"# The console: {link.at(url)}")
            for client in clients:
                client.serve_schedules()
            await _announce(service.projects.main, "waybill ready", url)
            await asyncio.gather(*(client.adopt_all() for client in clients))


def _other_projects(settings: Settings, also: list[str]) -> Iterator[tuple[Settings, TeamFile]]:
    named = {settings.project}
    for pair in also:
        project, _, file = pair.partition("=")
        if not file or not re.fullmatch(QUEUE_NAME_PATTERN, project):
            raise Refused(f"--also takes a project's name and its team file, as in shop=shop.yaml, not {pair!r}")
        if project in named:
            raise Refused(f"--also {pair}: project {project!r} is served already, and has one team")
        named.add(project)
        yield settings.model_copy(update={"project": project}), TeamFile(load_team(Path(file)), Path(file))


async def orchestrator(path: Path | None, a2a: list[Path] | None) -> None:
    from waybill.operations.advertising import advertised_urls
    from waybill.operations.fleet import fleet_backend, prepare
    from waybill.operations.restoring import watch_continuity

    settings, started = load_settings(), asyncio.Event()
    team = load_team(path or DEFAULT_TEAM) if path or DEFAULT_TEAM.exists() else None
    plans = served_plans(a2a, team)
    # The API starts first, to answer health checks, and stops first, so that what it takes is still sent on.
    async with fleet_backend(settings) as backend, AsyncExitStack() as running:
        with listen(settings) as listener:
            backend.orchestrator.api_urls += advertised_urls(settings, *listener.getsockname()[:2])
            service = Service(Projects(backend), settings.token, started, a2a_plans=plans)
            SignInLink(service, lifetime_seconds=0)  # it prints none, but takes those of `waybill console`
            async with serving(service, listener) as url:
                await prepare(backend, team)
                await running.enter_async_context(backend.orchestrator.running())
                started.set()
                await _announce(backend, "orchestrator ready", url)
                await watch_continuity(backend.ledger.database, settings.home)


async def _announce(backend: Backend, event: str, url: str) -> None:
    while await backend.orchestrator.not_ready_to_write():
        await asyncio.sleep(0.02)
    log().info(event, url=url, project=backend.ledger.project)
