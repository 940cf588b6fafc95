"""`ask` and `say`."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path

from waybill.cli.execution import FAILED
from waybill.cli.following import Follower
from waybill.cli.running import exists, follow_here, naming_resume
from waybill.cli.text import indented, show_json, show_value, tell
from waybill.contracts.errors import Conflict, Refused
from waybill.contracts.plan import Budget
from waybill.contracts.receipt import RunState
from waybill.contracts.team import COMMANDER, ORGANIZER, USER
from waybill.core.exhaustion import parse_limits
from waybill.files import load_team
from waybill.operations import table
from waybill.operations.client import SUBMIT_PATIENCE_SECONDS, Client
from waybill.operations.connecting import connect
from waybill.operations.embedded import EmbeddedClient, embedded
from waybill.operations.local import Undriven, local
from waybill.operations.patience import patiently
from waybill.operations.requests import OutputRequest, ReceiptsRequest, StatusRequest
from waybill.operations.results import RunResult
from waybill.operations.talking import NO_COMMANDER, AskRequest, Said, SayRequest, check_commander, checked_words
from waybill.operations.team_file import DEFAULT_TEAM, TeamFile, team_path
from waybill.settings import load_settings

LISTEN_SECONDS = 0.25


async def ask(
    goal: str,
    files: list[Path],
    limits: list[str],
    approve_plans: bool,
    run_id: str | None,
    team: Path | None,
    as_json: bool,
    quiet: bool,
) -> int:
    settings, budget = load_settings(), parse_limits(" ".join(limits)) if limits else Budget()
    named = {} if run_id is None else {"id": run_id}
    request = AskRequest(goal=checked_words(goal), budget=budget, approve_plans=approve_plans, **named)
    for path in files:
        if not path.is_file():
            raise Refused(f"the attachment {path} {'is not a regular file' if path.exists() else 'does not exist'}")
    follower = Follower(request.id, as_json, quiet)

    async def start(client: Client) -> int:
        uploaded = await client.with_files({str(place): path for place, path in enumerate(files)})
        whole = AskRequest(**dict(request) | {"files": list(uploaded.values())})
        await patiently(partial(client.call, table.ASK, whole), SUBMIT_PATIENCE_SECONDS)
        return await follower.follow(client)

    if settings.api_url():
        async with connect(settings) as remote:
            return await start(remote)
    if team is None and not DEFAULT_TEAM.exists():
        raise Refused(f"there is no {DEFAULT_TEAM} here, so {NO_COMMANDER.replace('its file', 'that file')}")
    team_file = TeamFile(load_team(team or DEFAULT_TEAM), team or DEFAULT_TEAM)
    check_commander(team_file.team)
    if run_id is not None:
        async with local(settings, team_file) as here:
            with suppress(Undriven):
                if await exists(here, run_id):
                    return await start(here)
    async with embedded(settings, team_file, {COMMANDER}) as driver:
        with naming_resume(request.id):
            return await start(driver)


async def say(run_id: str, text: str, to: str | None, team: Path | None, as_json: bool, quiet: bool) -> int:
    if to is None and text.startswith("@"):
        to, _, text = text[1:].partition(" ")
    settings, request = load_settings(), SayRequest(run_id=run_id, text=text, to=to and to.removeprefix("@"))
    if settings.api_url():
        async with connect(settings) as remote:
            said = await patiently(partial(remote.call, table.SAY, request), SUBMIT_PATIENCE_SECONDS)
            return await _Listener(said, as_json, quiet).follow(remote)
    async with local(settings) as here:
        own = (await here.backend.ledger.history.run(run_id)).team_file
    path = team or (team_path(own, settings.home) if own else DEFAULT_TEAM)
    async with local(settings, TeamFile(load_team(path), path)) as here:
        said = await here.call(table.SAY, request)
    return await follow_here(settings, _Listener(said, as_json, quiet), path, lazily=True)


class _Listener(Follower):
    """Follows the run until the message is answered, and to its end if it sets work going or nobody else drives it."""

    def __init__(self, said: Said, as_json: bool, quiet: bool) -> None:
        super().__init__(said.id, as_json, quiet)
        self._step_id, self._heard_to = said.step_id, said.seq
        self._is_answered = self._is_organized = False
        self._reply: object = None
        self._error: str | None = None

    async def follow(self, client: Client) -> int:
        while not isinstance(client, EmbeddedClient):
            look = partial(client.call, table.STATUS, StatusRequest(run_id=self.run_id, steps=False))
            now = await patiently(look)
            await patiently(partial(self._listen, client))
            if self._is_organized or now.undriven or now.state != RunState.RUNNING:
                break
            if self._is_answered:
                self._print(now)
                return FAILED if self._error else 0
            await asyncio.sleep(LISTEN_SECONDS)
        status = await super().follow(client)
        return FAILED if self._error else status

    async def _wait(self, client: Client) -> RunResult:
        result = await super()._wait(client)
        await patiently(partial(self._listen, client))
        return result

    async def _listen(self, client: Client) -> None:
        more = True
        while more:
            page = await client.call(table.CONVERSATION, ReceiptsRequest(run_id=self.run_id, after=self._heard_to))
            for message in page.messages:
                if message.step_id != self._step_id:
                    self._is_organized |= self._is_answered and message.addressee == ORGANIZER
                elif message.kind == "result" and message.addressee == USER:
                    self._is_answered = True
                    self._reply = await self._whole_reply(client, message.text)
                elif message.kind == "notice":
                    self._is_answered, self._error = True, message.text
            self._heard_to, more = page.seq, page.more

    async def _whole_reply(self, client: Client, shortened: str) -> object:
        try:
            found = await client.call(table.OUTPUT, OutputRequest(run_id=self.run_id, step_id=self._step_id))
        except Conflict:  # its changes to a repository are still being checked
            return shortened
        await client.fetch_output(found)
        return found.output

    def _print(self, result: RunResult) -> None:
        if self._error:
            tell(f"no answer came. {indented(self._error)}")
        if self._as_json:
            show_json(result.model_dump() | {"step_id": self._step_id, "reply": self._reply})
        elif self._is_organized or not self._is_answered:
            super()._print(result)
        else:
            if result.state != RunState.RUNNING:
                super()._print(result.model_copy(update={"output": None}))
            if self._reply is not None:
                show_value(self._reply, end_line=True)
