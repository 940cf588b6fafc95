"""One attempt's part of a tool's session: starting the program, perhaps several times, until it answers."""

import io
import os
import signal
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256
from typing import Any

from waybill.agents.coding import prompts
from waybill.agents.coding.meter import Meter
from waybill.agents.coding.own_tools import told
from waybill.agents.coding.spans import Calls
from waybill.agents.coding.streaming import ToolExecution, Transcript
from waybill.agents.coding.tool import Answering, Doing, Ending, Launch, News, Reply, Tool, Totals
from waybill.agents.consulting import Consultations, call
from waybill.agents.errors import Transient
from waybill.agents.prices import Tokens
from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.failures import Failure
from waybill.agents.runner.hiding import hidden
from waybill.agents.runner.printed import LiveOutput
from waybill.agents.runner.processes import ending as how_it_ended
from waybill.agents.runner.relay import Relay
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_PROGRESS_CHARS, MAX_SUMMARY_CHARS, SAVE_EDITS_SECONDS
from waybill.core.encoding import clean, encode, shorten

_FREE_RATE_LIMITS = 10  # attempts; after these, a refusal that names no end counts towards max_attempts
_MOST_STARTS = 100
_AFRESH = "its earlier session is not known here, so it starts afresh"


class Conversation:
    _tool: Tool
    _execution: ToolExecution
    _calls: Calls

    def __init__(
        self, attempt: Attempt, relay: Relay, kind: type[Tool], launch: Launch, price: Mapping[str, float] | None
    ) -> None:
        self._attempt = attempt
        self._call = partial(call, attempt)
        self._consultations = Consultations(attempt, attempt.store)
        self._relay = relay
        self._kind = kind
        self._launch = launch
        self._meter = Meter(attempt, kind, attempt.terms["allowance"], price)
        self._transcript = Transcript()
        self._has_worktree = launch.may_edit and bool(attempt.terms["repo"])
        self._live = LiveOutput(attempt)
        self._session: str | None = None
        self._totals: Totals | None = Totals()  # the session's, unless a start was cut short
        self._task = ""  # the hash of the input that the session was last given
        self._is_running = self._is_saved = False
        self._edits_saved_at = time.monotonic()

    def answer(self, task: str, data: Any, rules: str) -> str | None:
        """None if the step was handed off."""
        if self._launch.model or not self._kind.poll_seconds:  # else the tool says which it chose
            self._meter.use(self._launch.model)
        try:
            afresh, resumed = self._prompts(task, data)
            if self._launch.mcp_servers and self._attempt.identity[2] > 1:
                rules += told(self._consultations.results())
            ending = self._run(f"{resumed if self._session else afresh}\n\n{rules}")
            if ending and self._is_unknown(ending):
                self._say(_AFRESH)
                self._transcript.note(note=_AFRESH, session=self._session)
                self._session, self._totals = None, Totals()
                ending = self._run(f"{afresh}\n\n{rules}")
                self._attempt.summary = shorten(f"{ending.text}\n\n({_AFRESH})", MAX_SUMMARY_CHARS) if ending else None
            for _ in range(_MOST_STARTS):
                if ending is None or ending.kind != "capped" or not self._meter.allowance:
                    break
                self._reserve()
                ending = self._run(prompts.GO_ON if self._session else f"{afresh}\n\n{rules}")
            return self._result(ending)
        finally:
            self._meter.tell()
            self._attempt.record("transcript", self._transcript.file())

    def _prompts(self, task: str, data: Any) -> tuple[str, str]:
        """For a new session, and for the one that the step had."""
        review, earlier_task = self._attempt.terms["review"], None
        self._task = sha256(encode(data)).hexdigest()
        if self._has_worktree and self._consultations.restore_edits():
            task += "\n\nAn earlier attempt was interrupted, and its edits are in your folder."
        found = self._call("session.load")
        if found["outcome"] == "recorded" and (saved := self._attempt.store.load(found["value"]))["id"]:
            self._session, earlier_task = saved["id"], saved["task"]
            self._totals = saved["totals"] and Totals(Tokens(*saved["totals"][0]), saved["totals"][1])
        again = f"{prompts.AGAIN}\n\n" * self._launch.may_edit
        if not review:
            return task, again + task
        afresh = f"{task}\n\n{prompts.findings(review, self._attempt.store.load(review['previous']))}"
        return afresh, again + (prompts.findings(review) if earlier_task == self._task else afresh)

    def _run(self, prompt: str) -> Ending | None:
        launch = replace(self._launch, session=self._session, max_cost_usd=self._meter.cap_usd())
        tool = self._tool = self._kind(launch)
        start, earlier = tool.start(prompt), self._totals
        command = [launch.program, *start.arguments]
        self._transcript.note(argv=command, prompt=start.prompt)
        self._say(f"{'resuming' if self._session else 'starting'} {tool.title}")
        self._live.tell()  # from now on, a worker that stops the attempt waits for its transcript and usage
        execution = self._execution = ToolExecution(tool, start.prompt, self._transcript, self._live, self._on_news)
        self._calls = Calls(self._attempt, launch.model, tool.provider)
        os.chdir(launch.folder)
        self._is_running, self._is_saved = True, False
        try:
            status = execution.run(
                command, {**launch.environment, **start.variables}, self._relay, self._attempt.stop_signal()
            )
        finally:
            self._is_running = False
            with suppress(StepError):
                execution.drain()
            self._calls.close()
            self._meter.settle(tool.ending, earlier)
        if self._relay.ended:
            return None
        if tool.session:
            self._session, self._totals = tool.session, tool.ending.session_totals if tool.ending else None
            self._save_session()
        if tool.ending:
            return tool.ending
        said = execution.stderr_tail.text() or execution.both_tail.text()
        text = f"it {how_it_ended(status)} and gave no result" + f": {said}" * bool(said)
        return Ending("transient" if status is not None and status < 0 else "error", text)

    def _is_unknown(self, ending: Ending) -> bool:
        has_failed_to_resume = ending.kind == "error" and self._tool.launch.session and not self._tool.session
        return bool(has_failed_to_resume and self._kind.unknown_session.search(ending.text))

    def _result(self, ending: Ending | None) -> str | None:
        if self._attempt.pause:
            raise self._attempt.pause
        if ending is None:
            return None
        if ending.kind == "answer":
            if ending.denied:
                self._attempt.record("denied", io.BytesIO(clean("".join(f"{it}\n" for it in ending.denied)).encode()))
            return ending.text
        self._save_edits()
        error, number = f"{self._kind.title} failed: {ending.text}", self._attempt.identity[2]
        if ending.kind == "rate_limit" and (ending.retry_after_seconds or number <= _FREE_RATE_LIMITS):
            raise Transient(error, retry_after=ending.retry_after_seconds or 2**number)
        if ending.kind in ("rate_limit", "transient"):
            raise Failure("transient", error)
        if self._session:  # the session may be the cause, as when it has outgrown the model's context
            self._session = None
            self._save_session()
        raise Failure("error", error)

    def _on_news(self, news: News) -> None:
        if self._is_running and self._tool.session and not self._is_saved:
            self._session, self._totals, self._is_saved = self._tool.session, None, True
            self._save_session()
        self._calls.hear(news)
        match news:
            case Doing(text):
                self._say(text)
            case Answering(model):
                self._meter.use(model)
            case Reply():
                self._meter.count(news)
                if self._is_running and not news.is_last and not self._tool.ending:
                    self._look_ahead()

    def _look_ahead(self) -> None:
        if self._meter.is_short():
            # It would go on spending while the answer is awaited, and in an outage that takes long.
            self._execution.signal(signal.SIGSTOP)
            self._reserve()
            self._execution.signal(signal.SIGCONT)
        elif time.monotonic() - self._edits_saved_at > SAVE_EDITS_SECONDS:
            self._save_edits()

    def _reserve(self) -> None:
        """If the budget has no room, the attempt ends here, and a later one resumes the session with its edits."""
        self._save_edits()
        self._meter.allowance = self._call("reserve", more=self._meter.margin())["allowance"]

    def _save_edits(self) -> None:
        if self._has_worktree:
            self._consultations.save_edits()
        self._edits_saved_at = time.monotonic()

    def _save_session(self) -> None:
        saved = {"id": self._session, "task": self._task, "totals": self._totals}
        self._call("session.save", value=self._attempt.store.keep(saved))

    def _say(self, text: str) -> None:
        if text := hidden(clean(text)).strip():
            self._live.add(f"{shorten(text, 500)}\n".encode())
            self._attempt.tell("progress", shorten(text.partition("\n")[0], MAX_PROGRESS_CHARS))
