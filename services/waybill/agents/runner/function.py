"""Python agents: the calling convention."""

from __future__ import annotations

import inspect
import reprlib
import typing
from functools import cached_property, partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from pydantic_core import ValidationError

from waybill.agents.context import AsyncContext, Context
from waybill.agents.runner.hiding import hidden_within
from waybill.agents.runner.importing import TeamFolder
from waybill.contracts.errors import StepError
from waybill.core.encoding import encode

if TYPE_CHECKING:
    from waybill.agents.runner.attempt import Attempt
    from waybill.agents.runner.event_loop import EventLoop


class PythonWork:
    def __init__(self, target: str, team_folder: str) -> None:
        self._team_folder = TeamFolder(team_folder)
        self._target = target
        self._functions: dict[str, Function] = {}
        self._loop: EventLoop | None = None
        if self._function(target).is_async:
            import waybill.agents.runner.event_loop  # noqa: F401  (once here, not in every runner)

    def perform(self, attempt: Attempt, data: Any) -> Any:
        function = self._function(attempt.function or self._target)
        result = function.call(attempt, data)
        if inspect.isawaitable(result):
            if self._loop is None:
                from waybill.agents.runner.event_loop import EventLoop

                self._loop = EventLoop()
            result = self._loop.run(result)
        return function.checked(result)

    def tidy(self) -> bool:
        return self._loop is None or self._loop.tidy()

    def _function(self, target: str) -> Function:
        if target not in self._functions:
            self._functions[target] = Function(target, self._team_folder.resolve(target))
        return self._functions[target]


class Function:
    def __init__(self, target: str, function: Any) -> None:
        if not callable(function):
            raise StepError(f"{target} is a {type(function).__name__}, not a function")
        self._target = target
        self._function = function
        signature = inspect.signature(function)
        parameters = list(signature.parameters.values())
        # In `def f(input, limit=10)` the second parameter is the function's own.
        self._ctx = next((each for each in parameters[1:] if each.name == "ctx" or _is_required(each)), None)
        self._ctx_by_name = self._ctx is not None and self._ctx.kind is not self._ctx.POSITIONAL_ONLY
        try:
            self._apply(signature.bind, None, None)
        except TypeError:
            raise StepError(f"{target} takes {signature}; an agent takes (input) or (input, ctx)") from None
        self.is_async = any(map(inspect.iscoroutinefunction, (function, self._definition)))
        self._takes = self._schema("input", parameters[0].annotation)
        self._returns = self._schema("output", signature.return_annotation)

    def call(self, attempt: Attempt, data: Any, async_context: type[AsyncContext] = AsyncContext) -> Any:
        if self._takes:
            data = self._takes.parse(data)
        kind = async_context if self.is_async else Context
        ctx = self._ctx and kind(attempt, attempt.store, attempt.identity, attempt.terms)
        return self._apply(self._function, data, ctx)

    def checked(self, result: Any) -> Any:
        return self._returns.check(result) if self._returns else result

    def _apply(self, function: Any, data: Any, ctx: Any) -> Any:
        if self._ctx is None:
            return function(data)
        return function(data, **{self._ctx.name: ctx}) if self._ctx_by_name else function(data, ctx)

    @cached_property
    def _definition(self) -> Any:
        """The `def` behind decorators, partials and callable objects."""
        inner = inspect.unwrap(self._function.func if isinstance(self._function, partial) else self._function)
        return inner if inspect.isroutine(inner) else type(inner).__call__

    def _schema(self, role: str, annotation: Any) -> Schema | None:
        if annotation is inspect.Parameter.empty:
            return None
        try:
            # One annotation at a time: that of `ctx` may be known to the type checker alone.
            holder = SimpleNamespace(__annotations__={role: annotation})
            names = getattr(self._definition, "__globals__", {})
            hint = typing.get_type_hints(holder, names, include_extras=True)[role]
            return None if hint in (Any, object) else Schema(f"the {role} does not fit {self._target}", hint)
        except Exception as error:
            raise StepError(f"the {role} type of {self._target} cannot be validated: {error}") from None


class Schema:
    def __init__(self, complaint: str, hint: Any) -> None:
        from pydantic import TypeAdapter

        self._complaint = complaint
        self._adapter: TypeAdapter[Any] = TypeAdapter(hint)

    def parse(self, data: Any) -> Any:
        """As JSON, in which even a strict model takes a date or a tuple."""
        return self._validate(self._adapter.validate_json, encode(data))

    def check(self, result: Any) -> Any:
        return self._validate(self._adapter.validate_python, result)

    def _validate(self, validate: Any, data: Any) -> Any:
        try:
            return validate(data)
        except ValidationError as error:
            problems = "; ".join(
                f"{'.'.join(map(str, each['loc'])) or 'the value'}: {each['msg']} "
                f"(got {reprlib.repr(hidden_within(each['input']))})"
                for each in error.errors()
            )
            raise StepError(f"{self._complaint}: {problems}") from None


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
