"""Model agents in a runner."""

import os
from pathlib import Path
from typing import Any

from waybill.agents.model.access import Access
from waybill.agents.model.conversation import converse
from waybill.agents.model.histories import earlier_history, keep_history
from waybill.agents.model.leading import framed
from waybill.agents.model.loading import load
from waybill.agents.model.prompting import prompt_of
from waybill.agents.model.session import Session
from waybill.agents.model.shapes import shape_of
from waybill.agents.runner.attempt import Attempt
from waybill.agents.runner.event_loop import EventLoop
from waybill.contracts.errors import StepError
from waybill.contracts.team import AgentSpec
from waybill.contracts.tools import ToolSpec


class ModelWork:
    pool_thread_name = "AnyIO worker thread"

    def __init__(self, settings: dict[str, Any]) -> None:
        # The library would print a banner, and ask its makers' server for a newer version.
        os.environ.update(PYDANTIC_AI_NO_BANNER="1", PYDANTIC_AI_NO_VERSION_CHECK="1")
        self._setup = load(
            AgentSpec.model_validate(settings["spec"]), Access(*settings["access"]), Path(settings["team_folder"])
        )
        self._loop: EventLoop | None = None

    def perform(self, attempt: Attempt, data: Any) -> Any:
        if attempt.function:
            raise StepError(f"the compensation {attempt.function} is a Python function, but the agent is a model")
        self._loop = self._loop or EventLoop()
        session = Session(self._setup, attempt)
        try:
            return self._loop.run(answer(session, data))
        except ExceptionGroup as group:  # the library enters its toolsets in a task group
            raise group.exceptions[0] if len(group.exceptions) == 1 else group from None
        finally:
            session.transcript.keep()

    def tidy(self) -> bool:
        return self._loop is None or self._loop.tidy()


async def answer(session: Session, data: Any) -> Any:
    """A step's output for this input. Its history is kept, for a later step that goes on from it."""
    setup = session.setup
    history = await earlier_history(session)
    frame = framed(session, data, has_history=history is not None)
    prompt, shape = prompt_of(session, frame.data), frame.shape or shape_of(session)
    if prompt.needs_reading and not any(tool.builtin == "read" for tool in setup.tools):
        session.setup = setup._replace(tools=[*setup.tools, ToolSpec(builtin="read")])
    told = "\n\n".join(filter(None, [frame.instructions, prompt.instructions]))
    reply = await converse(
        session, prompt.content, instructions=told, tools=frame.tools, history=history, **shape._asdict()
    )
    await keep_history(session, reply.history)
    return reply.output
