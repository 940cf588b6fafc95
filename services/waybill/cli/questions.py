"""Questions for a person: asked at a terminal, and otherwise printed with the command that answers."""

import asyncio
import os
import shlex
import sys
import threading
from contextlib import suppress

from waybill.cli.text import harmless, indented, tell
from waybill.contracts.errors import Conflict, Refused, Unavailable
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.requests import AnswerRequest
from waybill.operations.results import OpenQuestion

_LINE_BYTES = 64 * 1024


def describe_question(run_id: str, question: OpenQuestion) -> str:
    others = " | ".join(question.options[1:])
    if question.form or question.options == ["approve", "deny"]:
        others = shlex.join(["waybill", "deny", run_id, question.step_id])
    return f"{question.step_id} asks: {indented(question.text)}\n  {question.command}    # or: {others}"


async def ask(client: Client, run_id: str, question: OpenQuestion) -> bool:
    """False if the person leaves it open."""
    tell(f"{question.step_id} asks: {indented(question.text)}")
    choices = " | ".join(question.options) or " ".join(f"{name}=VALUE" for name in question.form or ())
    while True:
        print(f"{harmless(choices)} (Enter leaves it open)> ", end="", file=sys.stderr, flush=True)
        if not (text := (await _read_line()).strip()):
            return False
        request = AnswerRequest(run_id=run_id, step_id=question.step_id, text=text, subject=question.subject)
        try:
            await client.call(table.ANSWER, request)
        except Conflict as error:  # it was answered elsewhere, or timed out
            tell(str(error))
        except (Refused, Unavailable) as error:
            tell(str(error))
            continue
        return True


async def _read_line() -> str:
    """In a thread that nothing joins, so that timers go on and Ctrl-C need not wait for Enter."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        line = b""
        with suppress(OSError):
            line = os.read(sys.stdin.fileno(), _LINE_BYTES)
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(lines.put_nowait, line)

    threading.Thread(target=read, daemon=True).start()
    return (await lines.get()).decode(errors="replace")
