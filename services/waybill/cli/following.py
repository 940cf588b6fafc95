"""Follows a run to its end: shows its progress, asks its questions, and prints its result."""

import asyncio
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from waybill.cli.board import Board
from waybill.cli.budgets import shortfall
from waybill.cli.execution import FAILED, WAITS_FOR_A_PERSON
from waybill.cli.questions import ask, at_terminal, describe_question
from waybill.cli.text import counted, indented, one_line, show_json, show_value, tell
from waybill.contracts.errors import Unavailable
from waybill.contracts.receipt import RunState, State
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.patience import patiently
from waybill.operations.requests import ListRequest, ReceiptsRequest, StatusRequest
from waybill.operations.results import RunResult

REFRESH_SECONDS = 0.2
FIRST_CONTACT_SECONDS = 30.0  # once the orchestrator has answered, an outage is waited out
STALLED_SECONDS = 5.0
MAX_QUESTIONS_SHOWN = 20
_EXITS = {RunState.COMPLETED: 0, RunState.BLOCKED: WAITS_FOR_A_PERSON}


class Follower:
    """It may be given one client after another, as when this process takes the run over."""

    def __init__(self, run_id: str, as_json: bool, quiet: bool) -> None:
        self.run_id = run_id
        self._as_json = as_json
        self._quiet = quiet
        self._board: Board | None = None
        self._seq = 0
        self._looked_at = time.monotonic()
        self._warnings: set[str] = set()

    async def follow(self, client: Client) -> int:
        """Returns the exit status."""
        client.on_outage = lambda error: tell(f"{error}; trying again")
        look = partial(client.call, table.STATUS, StatusRequest(run_id=self.run_id, steps=False))
        now = await patiently(look, FIRST_CONTACT_SECONDS, client.on_outage)
        if self._board is None and not self._quiet and now.state in (RunState.RUNNING, RunState.BLOCKED):
            tell(f"run {self.run_id}")
            self._board = _new_board(known_to=now.seq)
        while True:
            result = await self._wait(client)
            if any(question.kind == "budget" for question in result.questions):
                whole = partial(client.call, table.STATUS, StatusRequest(run_id=self.run_id))
                for line in shortfall(await patiently(whole, tell=client.on_outage)):
                    tell(line)
            can_ask = result.state == RunState.BLOCKED and at_terminal()
            if not can_ask or not await ask(client, self.run_id, result.questions[0]):
                self._print(result)
                return _EXITS.get(result.state, FAILED)

    async def _wait(self, client: Client) -> RunResult:
        if self._board is None:
            return await client.wait(self.run_id, steps=self._as_json)
        waiting = asyncio.create_task(client.wait(self.run_id, steps=self._as_json))
        try:
            with self._board.shown():
                while not waiting.done():
                    await asyncio.wait([waiting], timeout=REFRESH_SECONDS)
                    with suppress(Unavailable):  # the wait tells of it
                        await self._catch_up(client, self._board)
                        await self._explain_stall(client, self._board)
            return waiting.result()
        finally:
            waiting.cancel()

    async def _catch_up(self, client: Client, board: Board) -> None:
        more = True
        while more:
            page = await client.call(table.TRANSITIONS, ReceiptsRequest(run_id=self.run_id, after=self._seq))
            board.add(page.transitions)
            if page.transitions:
                self._looked_at = time.monotonic()
            self._seq, more = page.seq, page.more
            await asyncio.sleep(0)  # on SQLite a read never yields
        board.refresh()

    async def _explain_stall(self, client: Client, board: Board) -> None:
        """Say so, once, if a step waits for an agent that no worker serves."""
        if time.monotonic() - self._looked_at < STALLED_SECONDS:
            return
        self._looked_at = time.monotonic()
        if wanted := {row.agent for row in board.rows.values() if row.label == State.REQUESTED}:
            for name, agent in (await client.call(table.OVERVIEW, ListRequest(limit=1))).agents.items():
                if name in wanted and agent.warning and agent.warning not in self._warnings:
                    self._warnings.add(agent.warning)
                    tell(f"warning: {one_line(agent.warning, 1_000)}")

    def _print(self, result: RunResult) -> None:
        self._print_state(result)
        self._print_outcome(result)

    def _print_state(self, result: RunResult) -> None:
        if result.state == RunState.BLOCKED:
            for question in result.questions[:MAX_QUESTIONS_SHOWN]:
                tell(describe_question(self.run_id, question))
            if (more := len(result.questions) - MAX_QUESTIONS_SHOWN) > 0:
                tell(f"and {more:,} more; `waybill status {self.run_id}` lists them")
            tell(f"run {self.run_id} waits for a person. After an answer: waybill wait {self.run_id}")
        elif result.state != RunState.COMPLETED or not self._quiet:
            tell(f"run {self.run_id} {ending(result)}")
            if result.files:
                tell(f"it made {counted(len(result.files), 'file')}: waybill output {self.run_id} --to FOLDER")

    def _print_outcome(self, result: RunResult) -> None:
        if not self._quiet:
            for line in merged(result):
                tell(line)
        if self._as_json:
            show_result(result)
        elif result.state == RunState.COMPLETED and result.output is not None:
            show_value(result.output, end_line=True)


def ending(result: RunResult) -> str:
    why = result.error or result.reason
    return f"{result.state}: {indented(why)}" if why else result.state


def merged(result: RunResult) -> Iterator[str]:
    for it in result.branches:
        yield f"branch {it.branch} of {it.repo} is at {it.commit[:12]}; to take it: waybill land {result.id}"


def show_result(result: RunResult) -> None:
    if left := [step_id for step_id, step in (result.steps or {}).items() if step.output_ref]:
        fetch = f"waybill output {result.id} --step {left[0]!r}"
        tell(f"note: {counted(len(left), 'large output')} of steps stand only as `output_ref`; fetch one with: {fetch}")
    show_json(result)


def _new_board(known_to: int) -> Board:
    if sys.stderr.isatty():
        from waybill.cli.live import LiveBoard

        return LiveBoard(known_to)
    return Board(known_to)
