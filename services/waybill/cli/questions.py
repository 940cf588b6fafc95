"""Questions for a person: asked at a terminal, and otherwise printed with the command that answers."""

import asyncio
import io
import os
import shlex
import sys
import threading
from contextlib import suppress

from pydantic_core import to_json

from waybill.cli.forms import Form, describe_field, read_field
from waybill.cli.text import harmless, indented, one_line, tell
from waybill.contracts.errors import Conflict, Refused, Unavailable
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.open_questions import bound_command
from waybill.operations.requests import AnswerRequest
from waybill.operations.results import OpenQuestion
from waybill.operations.waits import moment

_LINE_BYTES = 64 * 1024
_FALLBACKS = {"fail": "it fails", "skip": "it is skipped", "defaults": "the defaults are taken"}


def at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def describe_question(run_id: str, question: OpenQuestion) -> str:
    others = " | ".join(question.options[1:])
    if question.form or question.options == ["approve", "deny"]:
        others = bound_command("deny", run_id, question.step_id, question.subject)
    elif question.kind == "budget":
        others = shlex.join(["waybill", "answer", run_id, question.step_id, "abort"])
    fields = "".join(f"\n  - {describe_field(name, field)}" for name, field in (question.form or {}).items())
    if question.changes:
        fields += f"\n  {shlex.join(['waybill', 'diff', run_id, question.step_id])}"
    return f"{_heading(question)}{fields}\n  {question.command}    # or: {others}\n  {_deadline(question)}"


def _heading(question: OpenQuestion) -> str:
    asker = "the run" if question.step_id.startswith(":") else question.step_id
    changes = "".join(
        f"\n  - {part['step']} ({part['commit'][:12]}, {'verified' if part['verified'] else 'not verified'}): "
        + one_line(part["stat"])
        for part in question.changes
    )
    return f"{asker} asks: {indented(question.text)}{changes}"


def _deadline(question: OpenQuestion) -> str:
    return f"with no answer by {moment(question.expires_at)}, {_FALLBACKS[question.fallback]}"


async def ask(client: Client, run_id: str, question: OpenQuestion) -> bool:
    """False if the person leaves it open."""
    for part in question.changes:
        diff = io.BytesIO()
        await client.download(part["diff"]["sha256"], diff)
        tell(diff.getvalue().decode(errors="replace"))
    tell(f"{_heading(question)}\n  {_deadline(question)}")
    while True:
        choices = f"{' | '.join(question.options)} (Enter leaves it open)"
        if not (text := await (_fill_in(question.form) if question.form else prompt(choices))):
            return False
        request = AnswerRequest(run_id=run_id, step_id=question.step_id, text=text, subject=question.subject)
        try:
            await client.call(table.ANSWER, request)
        except Conflict as error:  # it was answered elsewhere, timed out or changed
            tell(str(error))
        except (Refused, Unavailable) as error:
            tell(str(error))
            continue
        return True


async def _fill_in(form: Form) -> str | None:
    filled = {}
    for name, field in form.items():
        hint = "Enter takes the default, Ctrl-D" if "default" in field else "Enter"
        while name not in filled:
            text = await prompt(f"{describe_field(name, field)} ({hint} leaves it open)")
            if text is None or not (text or "default" in field):
                return None
            try:
                filled[name] = read_field(form, name, text) if text else field["default"]
            except Refused as error:
                tell(str(error))
    return to_json(filled).decode()


async def prompt(text: str) -> str | None:
    """None at the end of input."""
    print(f"{harmless(text)}> ", end="", file=sys.stderr, flush=True)
    if line := await _read_line():
        return line.strip()
    tell("")
    return None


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
