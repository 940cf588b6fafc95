"""A step whose predecessors have finished: bind its input, and put it in line."""

from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_FILES_PER_STEP, MAX_KEY_CHARS
from waybill.contracts.receipt import State
from waybill.contracts.team import MERGE
from waybill.contracts.values import Files, Reference, Value, Values
from waybill.core import briefing, endings, groups, heads, merging, pinning, policy, reuse
from waybill.core.backlog import rank_for
from waybill.core.branches import own_branch
from waybill.core.computing import compute
from waybill.core.encoding import encode, shorten, text_of
from waybill.core.graph import Node
from waybill.core.repo_rules import rendered_writes
from waybill.core.scope import NULL, Scope, is_group, scope_of
from waybill.core.state import Head, Step
from waybill.core.turn import Turn

_REFERENCE = TypeAdapter(Reference)


class Bound(NamedTuple):
    input: Value = NULL
    files: Files | None = None
    keys: list[str] | None = None
    items: groups.Items | None = None
    fields: dict[str, Any] = {}  # of the step, about its repository
    skipped: str | None = None


def start(turn: Turn, step: Step) -> None:
    may_reuse = turn.state.runs[step.run_id].version > 1 and not (step.rank or step.review)
    if step.input is not None:
        if not (may_reuse and reuse.finish_from_journal(turn, step)):
            _put_in_line(turn, step)
    elif turn.state.graph(step).root.repos and not _has_commits(turn, step):
        return
    elif step.opened or is_group(turn.state, step):
        groups.open_group(turn, step)
    elif (bound := _bind(turn, step)).skipped:
        endings.close(turn, step, State.SKIPPED, reason=bound.skipped)
    elif bound.items is not None:
        if bound.fields:
            turn.record(step, "bound", **bound.fields)
        groups.fan_out(turn, step, bound.items)
    else:
        changes: dict[str, Any] = {"input": bound.input, **bound.fields}
        if bound.files or bound.keys:
            changes |= {"input_files": bound.files or {}, "keys": bound.keys or []}
        if may_reuse:
            turn.record(step, "bound", **changes)
            turn.advance(step)
        else:
            _put_in_line(turn, step, **changes)


def _has_commits(turn: Turn, step: Step) -> bool:
    """Those that it starts from. If not, it is looked at again."""
    if step.parent is not None and not step.opened and (found := heads.incoming(turn.state, step)) != step.heads:
        turn.record(step, "based", heads=found)
        turn.advance(step)
        return False
    return pinning.is_pinned(turn, step)


def _put_in_line(turn: Turn, step: Step, **changes: Any) -> None:
    if not step.rank:  # a step that returns keeps its age
        changes["rank"] = rank_for(policy.priority(turn.state, step), turn.state.next_number())
    turn.record(step, "queued", lane="queued", **changes)


def _bind(turn: Turn, step: Step) -> Bound:
    node = turn.state.node(step)
    # A for_each decides `when` once; its items have the input.
    when = node.when if step.role == "step" else None
    for_each = node.for_each if step.role == "step" else None
    own = (node.input, node.files, node.keys, node.writes, node.into)
    scope = scope_of(turn.state, step, (when, for_each) if for_each else (when, *own))
    default, is_merge = step.item or NULL, node.spec.agent == MERGE
    attached = {} if is_merge else briefing.attachments(turn.state, step)
    sources = merging.sources(turn.state, step) if is_merge and step.role == "step" else None

    def work(values: Values) -> Bound:
        if when and not holds(scope.render(when, values), "when"):
            return Bound(skipped="its `when` is false")
        if is_merge:
            return _merge(step, node, [values.load(default)] if sources is None else sources, scope, values)
        if for_each:
            return Bound(items=groups.split(scope.render(for_each, values), values))
        if node.input and node.spec.input_from:
            given = _content_of(scope.render(node.input, values))
        elif node.spec.part and not node.input:
            given = values.keep(node.spec.part.given)
        else:
            given = scope.value(node.input, values) if node.input else default
        fields: dict[str, Any] = {"repo": node.spec.repo} if node.spec.repo else {}
        if node.writes:
            fields["writes"] = rendered_writes(scope.render(node.writes, values))
        files = attached | (_files(node, scope, values) or {})
        return Bound(given, files, _keys(node, scope, values), fields=fields)

    return compute(turn, step, "input", work)


def _merge(step: Step, node: Node, sources: list[Head], scope: Scope, values: Values) -> Bound:
    """Several commits become its items, so that each is approved, checked and sent back by itself."""
    if not sources:
        return Bound(skipped=f"{', '.join(node.spec.merged_steps)} left no commit to merge")
    others = [head for head in step.heads if all(head["id"] != source["id"] for source in sources)]
    if len(sources) > 1:
        return Bound(items=groups.split(sources, values), fields={"agent": None, "heads": others})
    into = scope.render(node.into, values) if node.into else own_branch(step.run_id)
    return Bound(keys=_keys(node, scope, values), fields={"heads": others, **merging.bind(step, sources[0], into)})


def holds(condition: Any, option: str) -> bool:
    """Text is refused: a command that prints `false` or `0` would otherwise count as true."""
    if isinstance(condition, str):
        raise StepError(
            f"`{option}` gave the text {shorten(condition, 80)!r}, not true or false; "
            "compare it with something, or give the agent `output: json`"
        )
    return bool(condition)


def _content_of(file: Any) -> Value:
    """A JSON file is a value by reference already, so its bytes never enter the ledger."""
    try:
        return _REFERENCE.validate_python(file)
    except ValidationError:
        raise StepError(f"`input_from` gave {shorten(encode(file).decode(), 80)}, which is not a file") from None


def _keys(node: Node, scope: Scope, values: Values) -> list[str] | None:
    if node.keys is None:
        return None
    keys = [text_of(key) for key in scope.render(node.keys, values)]
    for key in keys:
        if len(key) > MAX_KEY_CHARS or not key.isprintable():
            raise StepError(f"the key {shorten(key, 80)!r} is not printable text of at most {MAX_KEY_CHARS} characters")
    return keys


def _files(node: Node, scope: Scope, values: Values) -> Files | None:
    if node.files is None:
        return None
    named = scope.render(node.files, values)
    pairs = list(named.items()) if isinstance(named, dict) else [(file["name"], file) for file in _flatten(named)]
    files: dict[str, Any] = {}
    for name, file in pairs:
        if files.setdefault(name, file) != file:
            raise StepError(f"`files` names two files {name!r}; write it as a map, to give each its own name")
    if len(files) > MAX_FILES_PER_STEP:
        raise StepError(f"`files` names {len(files)} files; the limit is {MAX_FILES_PER_STEP}")
    try:
        return TypeAdapter(Files).validate_python(files) if files else None
    except ValidationError as error:
        first = error.errors()[0]
        raise StepError(f"`files`: {first['loc'][0]!r} is not a file input or a step's file: {first['msg']}") from None


def _flatten(named: Any) -> list[dict[str, Any]]:
    if isinstance(named, dict) and isinstance(named.get("sha256"), str) and isinstance(named.get("name"), str):
        return [named]
    if isinstance(named, dict | list):
        return [file for part in (named.values() if isinstance(named, dict) else named) for file in _flatten(part)]
    raise StepError(f"`files` gave {shorten(encode(named).decode(), 80)}, not a file input or a step's files")
