"""A durable conversation. Each attempt holds it from the top, and the journal answers for what has happened."""

import io
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

from pydantic_ai import Agent, RunContext, Tool, exceptions
from pydantic_ai.capabilities import AbstractCapability, Caching, CompactionThreshold
from pydantic_ai.messages import ModelMessagesTypeAdapter, UserContent
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import UsageLimits
from pydantic_ai_harness.compaction import SummarizingCompaction

from waybill.agents.model.calls import ToolCalls
from waybill.agents.model.printed_calls import PrintedCalls
from waybill.agents.model.provider import step_error
from waybill.agents.model.session import CONVERSATION, Session
from waybill.agents.model.toolbox import declared_tools
from waybill.agents.model.turns import JournalledModel
from waybill.contracts.errors import StepError
from waybill.contracts.limits import COMPACT_AT_TOKENS, MAX_CORRECTIONS, MAX_TURNS

_SETBACKS = f"setbacks of {CONVERSATION}"
_FULL = 0.7  # of the context window


class Reply(NamedTuple):
    output: Any
    history: bytes


async def converse(
    session: Session,
    prompt: str | Sequence[UserContent],
    *,
    instructions: str | None = None,
    tools: Sequence[Tool[Any] | Callable[..., Any]] = (),
    output_type: Any = str,
    validate: Callable[[Any], Any] | None = None,
    history: bytes | None = None,
) -> Reply:
    """Raises StepError or Transient. The final history is also kept as the attempt's record `history`.

    `instructions` follow the agent's own, and `tools` are added to those of its team entry. `validate` returns the
    output or raises ModelRetry; it runs again in a replay, and must then decide the same.
    """
    setup, ctx = session.setup, session.ctx
    # Whoever has a failed conversation tried again gives it fresh turns; otherwise its replay would only fail again.
    setbacks = await ctx.restore({"count": 0, "void_turns": []}, key=_SETBACKS)
    tries, most_turns = setbacks["count"] + 1, setup.spec.max_turns or MAX_TURNS

    model = JournalledModel(session, lambda turn: f"{CONVERSATION}: turn {turn}.{setbacks['void_turns'].count(turn)}")
    summarizer = JournalledModel(session, lambda turn: f"{CONVERSATION}: summary {turn}, after turn {model.turn}")
    agent: Agent[None, Any] = Agent(
        model,
        name=CONVERSATION,
        instructions=[text for text in (setup.spec.instructions, instructions) if text],
        tools=tools,
        output_type=output_type,
        retries=(MAX_CORRECTIONS + 1) * tries - 1,
        model_settings=cast(ModelSettings, setup.spec.settings),
        capabilities=[
            ToolCalls(session),
            _OutputByTool(),
            PrintedCalls(),
            *declared_tools(session),
            *_compaction(session, summarizer),
            # A compatible server may refuse the fields that ask for it.
            *(() if setup.spec.base_url else [Caching()]),
        ],
    )
    if validate:
        agent.output_validator(validate)
    try:
        result = await agent.run(
            prompt,
            message_history=ModelMessagesTypeAdapter.validate_json(history) if history else None,
            usage_limits=UsageLimits(request_limit=most_turns * tries),
        )
    except exceptions.ModelAPIError as error:
        raise step_error(error, setup.access) from None
    except exceptions.UserError as error:
        raise StepError(str(error)) from None
    except (exceptions.UsageLimitExceeded, exceptions.UnexpectedModelBehavior) as error:
        void = []
        if isinstance(error, exceptions.UsageLimitExceeded):
            cause = f"it gave no result in {most_turns * tries} turns; try the step again, or raise `max_turns`"
        elif isinstance(error, exceptions.OutputRetriesExceeded | exceptions.ToolRetriesExceeded):
            what = f"call of {error.tool_name}" if isinstance(error, exceptions.ToolRetriesExceeded) else "output"
            cause = f"its {what} was still wrong after {error.max_retries} corrections: {error.__cause__ or error}"
        else:
            cause, void = error.message, [model.turn]
        await ctx.checkpoint({"count": tries, "void_turns": setbacks["void_turns"] + void}, key=_SETBACKS)
        raise StepError(f"{setup.spec.model}: {cause}") from None
    final = result.all_messages_json()
    session.attempt.record("history", io.BytesIO(final))
    return Reply(result.output, final)


class _OutputByTool(AbstractCapability[Any]):
    """Left to itself the library may choose a provider's strict mode, in which a map of free keys can only be empty."""

    async def before_model_request(self, ctx: RunContext[Any], request: ModelRequestContext) -> ModelRequestContext:
        request.model_request_parameters = request.model_request_parameters.with_default_output_mode("tool")
        return request


def _compaction(session: Session, summarizer: JournalledModel) -> list[AbstractCapability[Any]]:
    window = session.setup.model.context_window
    tokens = session.setup.spec.compact_at or min(COMPACT_AT_TOKENS, int(_FULL * (window or float(10**9))))
    return [
        CompactionThreshold(tokens=tokens),
        SummarizingCompaction(
            summarizer, keep_tokens=tokens // 4, keep_user_messages=True, keep_user_messages_max_chars=tokens
        ),
    ]
