"""What a step's templates can see."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from waybill.contracts.limits import MAX_SUMMARY_CHARS
from waybill.contracts.values import Value, Values
from waybill.core.computing import TooLarge, is_in_commit
from waybill.core.encoding import shorten, text_of
from waybill.core.slice import Slice
from waybill.core.state import Step
from waybill.core.templates import NotBrief, Template

Path = tuple[str, ...]

NULL: Value = {"data": None}


def is_group(state: Slice, step: Step) -> bool:
    """It holds named steps: the run, or one item of a for_each over `steps`."""
    return step.role in ("run", "item") and bool(state.node(step).children)


def member_id(group: Step, name: str) -> str:
    return f"{group.id}.{name}" if group.id else name


@dataclass(frozen=True)
class Scope:
    """Only what some templates name, none of it loaded yet."""

    named: dict[Path, Value]

    def render(self, template: Template, values: Values) -> Any:
        context: dict[str, Any] = {}
        for path, value in self.named.items():
            if path in template.reads or path[:1] in template.reads:
                place = context
                for part in path[:-1]:
                    place = place.setdefault(part, {})
                place[path[-1]] = values.load(value)
        if ("inputs",) in template.reads:
            context.setdefault("inputs", {})
        try:
            return template.render(context, briefly=is_in_commit(values))
        except NotBrief:
            raise TooLarge from None

    def value(self, template: Template, values: Values) -> Value:
        """Naming a large value passes its reference."""
        if template.whole in self.named:
            return self.named[template.whole]
        return values.keep(self.render(template, values))


def scope_of(state: Slice, step: Step, templates: Iterable[Template | None]) -> Scope:
    paths = sorted({path for template in templates if template for path in template.reads})
    if not paths:
        return Scope({})
    lineage = state.lineage(step)
    ids = {path[1]: _resolve(state, lineage, path[1]) for path in paths if path[0] == "steps"}
    others = dict(zip(ids, state.several(step.run_id, ids.values()), strict=True))
    named: dict[Path, Value] = {}
    for path in paths:
        match path:
            case ("steps", name, field):
                named[path] = _field(others[name], field)
            case ("inputs", name):
                named[path] = lineage[-1].inputs[name]
            case ("inputs",):
                named |= {("inputs", name): value for name, value in lineage[-1].inputs.items()}
            case ("item" | "index" as field,):
                named[path] = _field(next(holder for holder in lineage if holder.role == "item"), field)
            case ("run",):
                named[path] = {"data": {"id": step.run_id, "scheduled": state.runs[step.run_id].scheduled}}
            case (field,):
                named[path] = _field(step, field)
    return Scope(named)


def named_steps(state: Slice, step: Step, names: Iterable[str]) -> list[Step]:
    lineage = state.lineage(step)
    return state.several(step.run_id, [_resolve(state, lineage, name) for name in names])


def results_of(step: Step) -> dict[Path, Value]:
    return {(field,): _field(step, field) for field in ("output", "files")}


def _resolve(state: Slice, lineage: list[Step], name: str) -> str:
    groups = (group for group in lineage if is_group(state, group) and name in state.node(group).children)
    return member_id(next(groups), name)


def _field(step: Step, field: str) -> Value:
    if field in ("input", "output", "item"):
        return getattr(step, field) or NULL
    if field == "files":
        return {"data": {name: {"name": name, **file} for name, file in step.files.items()}}
    if field == "commit":
        return {"data": step.change["id"] if step.change and step.output else None}
    if field == "summary":
        return {"data": step.summary or summary_of(step.output)}
    return {"data": str(step.state) if field == "state" else getattr(step, field)}


def summary_of(output: Value | None) -> str:
    if output is None:
        return ""
    if "data" not in output:
        return f"({output['size']} bytes of output)"
    data = output["data"]  # type: ignore[typeddict-item]
    return shorten(text_of(data), MAX_SUMMARY_CHARS)
