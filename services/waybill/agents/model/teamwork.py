"""Delegation, hand-off and questions, as tools."""

from typing import Annotated, Any, Literal

from pydantic import Field, create_model
from pydantic_ai import Tool, ToolFailed

from waybill.agents.errors import DelegationFailed
from waybill.agents.model.calls import call_key
from waybill.agents.model.session import Session
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_TASKS_PER_DELEGATION


def passing_tools(session: Session) -> list[Tool[Any]]:
    """The agents that the team allows are the only values that the arguments take."""
    ctx, spec, tools = session.ctx, session.setup.spec, []
    if spec.delegate_to:
        task = create_model("Task", agent=(_one_of(spec.delegate_to), ...), input=(Any, ...))

        async def delegate(tasks: Any) -> list[Any]:
            """Has other agents do tasks, in parallel, and gives their outputs. Each sees only the input given to it."""
            try:
                return await ctx.delegate_all([(each.agent, each.input) for each in tasks], key=call_key.get())
            except (DelegationFailed, StepError) as error:
                raise ToolFailed(str(error)) from None

        bounds = Field(min_length=1, max_length=MAX_TASKS_PER_DELEGATION)
        delegate.__annotations__["tasks"] = Annotated[list[task], bounds]
        tools.append(Tool(delegate))
    if spec.handoff_to:

        async def hand_off(agent: Any, input: Any = None) -> None:
            """Ends your work, and gives the whole task to another agent. With no input, it gets yours."""
            ctx.handoff(agent) if input is None else ctx.handoff(agent, input)

        hand_off.__annotations__["agent"] = _one_of(spec.handoff_to)
        tools.append(Tool(hand_off))
    return tools


def ask_tool(session: Session) -> Tool[Any]:
    async def ask_user(question: str, choices: list[str] | None = None) -> Any:
        """Asks the person in charge, and gives the answer. It may take hours: ask only what you cannot find out."""
        session.transcript.keep()  # for whoever is asked
        try:
            return await session.ctx.ask(question, choices=choices or None, key=call_key.get())
        except (DelegationFailed, StepError) as error:
            raise ToolFailed(f"There is no answer: {error}") from None

    return Tool(ask_user)


def _one_of(names: list[str]) -> Any:
    return Literal[tuple(names)]
