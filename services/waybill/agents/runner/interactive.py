"""Interactive agents: the runner holds the attempt open on its relay, until the session gives a result."""

import selectors
from pathlib import Path
from typing import Any, cast

from waybill.agents.consulting import Consultations
from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.failures import Failure
from waybill.agents.runner.relay import Relay
from waybill.agents.seats import relay_note
from waybill.agents.wire import Message, pack
from waybill.contracts.errors import StepError


class _Session:
    """The attempt's `Link`, with more that may be told: `finish OUTPUT`, `fail WHY` and `leave WHY`."""

    def __init__(self, attempt: Attempt) -> None:
        self.ask = attempt.ask
        self.last_word: Message | None = None
        self._attempt = attempt

    def tell(self, *message: Any) -> None:
        if message[0] in ("finish", "fail", "leave"):
            self.last_word = self.last_word or message
        else:
            self._attempt.tell(*message)


class InteractiveWork:
    def __init__(self, home: str) -> None:
        self._home = Path(home)

    def perform(self, attempt: Attempt, data: Any) -> Any:
        if attempt.function:
            raise StepError(f"the compensation {attempt.function} is a Python function, but the agent is a session")
        run_id, step_id, _, epoch = attempt.identity
        session, note = _Session(attempt), relay_note(self._home, run_id, step_id, epoch)
        earlier, repo = Consultations(attempt, attempt.store), attempt.terms["repo"]
        if has_edits := bool(repo and repo["writes"]):
            earlier.restore_edits()
        earlier.results()
        with (
            attempt.scratch.socket_folder() as folder,
            Relay(cast(Attempt, session), folder) as relay,
            selectors.PollSelector() as selector,
        ):
            relay.listen(selector)
            draft = note.with_suffix(".next")
            draft.write_bytes(pack([str(relay.path)]))
            draft.replace(note)
            while session.last_word is None and attempt.handoff is None:
                for key, _ in selector.select():
                    key.data()
        match session.last_word:
            case "finish", output:
                return output
            case "fail", why:
                raise Failure("error", why)
            case "leave", why:
                if has_edits:
                    earlier.save_edits()
                raise Failure("stopped", why)
        return None  # handed off

    def tidy(self) -> bool:
        return True
