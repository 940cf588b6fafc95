"""Model requests as journalled calls: a later attempt gets the recorded answers, and pays only for new ones."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RequestUsage
from pydantic_ai_harness.compaction import estimate_context_tokens, estimate_token_count

from waybill.agents.errors import Transient
from waybill.agents.model.session import Session
from waybill.agents.model.spending import tokens_of
from waybill.agents.runner.timing import timed
from waybill.contracts.errors import StepError
from waybill.contracts.limits import BUDGETED_ANSWER_TOKENS, LEAST_ANSWER_TOKENS, LONGEST_ANSWER_TOKENS
from waybill.telemetry import gen_ai


class JournalledModel(WrapperModel):
    """`key_of` names the record of each turn, counted from 1."""

    def __init__(self, session: Session, key_of: Callable[[int], str]) -> None:
        super().__init__(session.setup.model)
        self.turn = 0
        self._attempt = session.attempt
        self._ctx = session.ctx
        self._spending = session.spending
        self._transcript = session.transcript
        self._key_of = key_of

    async def request(
        self,
        messages: list[ModelMessage],
        model_settings: ModelSettings | None,
        model_request_parameters: ModelRequestParameters,
    ) -> ModelResponse:
        async def ask() -> object:
            self._ctx.progress(f"turn {self.turn + 1}: waiting for {self.model_name}")
            response = await self._paid_for(messages, model_settings or {}, model_request_parameters)
            return ModelMessagesTypeAdapter.dump_python([response], mode="json")

        for message in reversed(list(takewhile(lambda it: it.kind == "request", reversed(messages)))):
            self._transcript.add(message)
        (response,) = ModelMessagesTypeAdapter.validate_python(await self._ctx.once(self._key_of(self.turn + 1), ask))
        assert isinstance(response, ModelResponse)
        self.turn += 1
        self._transcript.add(response)
        return response

    async def _paid_for(
        self, messages: list[ModelMessage], settings: ModelSettings, parameters: ModelRequestParameters
    ) -> ModelResponse:
        sent = estimate_context_tokens(messages, model_request_parameters=parameters)
        most = settings.get("max_tokens") or BUDGETED_ANSWER_TOKENS
        least = min(LEAST_ANSWER_TOKENS, most)
        while True:
            affordable = await self._spending.reserve(sent, least)
            room = int(min(affordable, most))
            # Only where it is needed: a server refuses a bound that is above its model's own.
            bound: ModelSettings = {"max_tokens": room} if affordable < max(LONGEST_ANSWER_TOKENS, most) else {}
            with timed(self._attempt, gen_ai.chat(self.model_name, self.system)) as timing:
                response = await self.wrapped.request(messages, {**settings, **bound, "max_retries": 0}, parameters)
                timing.attributes |= gen_ai.usage(tokens_of(response.usage))
            if not response.usage.total_tokens:  # some compatible servers count nothing
                usage = RequestUsage(input_tokens=sent, output_tokens=estimate_token_count([response]))
                response = replace(response, usage=usage)
            self._spending.count(response)
            # The library would take the part that came for the whole answer.
            if response.finish_reason == "content_filter":
                self._transcript.add(response)
                raise StepError(f"{self.model_name} refused to answer, or its provider's filter cut the answer off")
            if response.finish_reason == "error" and response.text:
                raise Transient(f"the provider of {self.model_name} failed in the middle of an answer")
            if response.finish_reason != "length":
                return response
            if room == most:
                self._transcript.add(response)
                raise StepError(
                    f"the answer of {self.model_name} was cut off after {response.usage.output_tokens} tokens; "
                    "ask for less, or raise `max_tokens` in the agent's `settings`"
                )
            least = min(4 * room, most)  # it was the budget that cut it off
