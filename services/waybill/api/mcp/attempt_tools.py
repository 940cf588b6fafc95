"""The tools of a headless agent. They reach its own attempt, and nothing else."""

from collections.abc import Awaitable
from contextlib import closing
from pathlib import Path
from typing import Any

from waybill.api.mcp.attempt_link import Asking, AttemptLink, Colleagues, Delegation, HandOff, Progress
from waybill.api.mcp.tools import Tool, serve_stdio, tool_server
from waybill.contracts.errors import Conflict


class AttemptTools:
    def __init__(self, link: AttemptLink) -> None:
        self._link = link

    async def report_progress(self, given: Progress) -> str:
        """Say what you are doing now."""
        await _while_open(self._link.progress(given))
        return "Noted."

    async def ask_person(self, given: Asking) -> Any:
        """Ask the run's owner a question, if you cannot go on without the answer. You are stopped, and started
        again with the answer."""
        return await _while_open(self._link.ask(given))

    async def delegate(self, given: Delegation) -> Any:
        """Have other agents do parts of your step. You are stopped, and started again with their results."""
        return await _while_open(self._link.delegate(given))

    async def hand_off(self, given: HandOff) -> str:
        """Give your whole step to another agent, for good. You are stopped."""
        await _while_open(self._link.hand_off(given))
        return "Handed off. Do nothing more."


async def _while_open(call: Awaitable[Any]) -> Any:
    try:
        return await call
    except OSError:
        raise Conflict("your attempt has ended; do nothing more") from None


async def serve_attempt(relay: Path, colleagues: Colleagues) -> None:
    with closing(AttemptLink(relay, colleagues)) as link:
        await link.open()
        own = AttemptTools(link)
        tools, about = [Tool(own.report_progress), Tool(own.ask_person)], "You are doing one step of a Waybill run."
        if colleagues.delegate_to:
            tools.append(Tool(own.delegate, note=f" Agents: {', '.join(colleagues.delegate_to)}."))
        if colleagues.handoff_to:
            tools.append(Tool(own.hand_off, note=f" Agents: {', '.join(colleagues.handoff_to)}."))
        await serve_stdio(tool_server(tools, about))
