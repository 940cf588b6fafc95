"""`ask` and `say`. Each turn of a run's conversation is a step, which a new plan version adds.

The runtime writes those versions. An agent's output decides only whether there is one, and the specialists' steps.
"""

import json
from itertools import count
from typing import Any

from pydantic import ValidationError

from waybill.contracts.envelope import ORCHESTRATOR
from waybill.contracts.errors import Conflict, Invalid, NotFound, StepError
from waybill.contracts.limits import ASK_BUDGET_STEPS, MAX_MESSAGES, MAX_PLAN_ROUNDS
from waybill.contracts.plan import Plan
from waybill.contracts.receipt import State
from waybill.contracts.talk import PartKind, Reply
from waybill.contracts.team import COMMANDER, ORGANIZER, USER
from waybill.core import decisions, endings, failure, policy, proposals, replanning
from waybill.core.commands import Replan, Say
from waybill.core.graph import compile_plan
from waybill.core.proposals import Data
from waybill.core.revision import cut_short, top_level
from waybill.core.runs import root_of
from waybill.core.state import Step, task_id
from waybill.core.template_tags import OPENING
from waybill.core.turn import Turn

# What a follow-up takes over from the step that it continues.
_FOLLOWED = {"role", "requires", "timeout", "repo", "budget", "repeatable"}


def first_plan(goal: str, attachments: int, budget: Data, *, approve_plans: bool) -> Data:
    """Its inputs are `request`, and `file_1` and so on."""
    files = {f"file_{number + 1}": {"type": "file"} for number in range(attachments)}
    first = {"id": "commander-1", "agent": COMMANDER, "wait_for": [], "on_failure": "abort_plan"}
    return {
        "name": "ask",
        "goal": goal,
        "ask": {"approve_plans": approve_plans},
        "inputs": {"request": {}, **files},
        "budget": {"steps": ASK_BUDGET_STEPS} | budget,
        "steps": [first | {"part": {"kind": "reply", "given": goal}}],
    }


class _Draft:
    """The run's next plan version. All that it needs is read here, before anything is recorded."""

    def __init__(self, turn: Turn, root: Step) -> None:
        self._turn, self._root = turn, root
        self._version = turn.state.runs[root.run_id].version
        self.graph = turn.state.graph(root)
        self.steps = {step.id: step for step in turn.state.several(root.run_id, self.graph.root.children)}
        self.listed: list[Data] = list(self.graph.data["steps"])

    def parts(self, *kinds: PartKind) -> list[Data]:
        return [data for data in self.listed if data.get("part", {}).get("kind") in kinds]

    def open_parts(self, *kinds: PartKind) -> list[Data]:
        return [data for data in self.parts(*kinds) if not self.steps[data["id"]].closed]

    def cut_short(self) -> set[str]:
        return cut_short(self._root, self.steps)

    def drop(self, names: set[str]) -> None:
        dropped = proposals.with_successors(self.graph, names & self.steps.keys())
        self.listed = [data for data in self.listed if data["id"] not in dropped]

    def new(self, kind: PartKind, agent: str, part: Data, **options: Any) -> Data:
        names = (f"{proposals.RESERVED[kind]}-{number}" for number in count(self._version + 1))
        name = next(name for name in names if name not in self.graph.root.children)
        told = {key: value for key, value in part.items() if value is not None}
        return {"id": name, "agent": agent, "wait_for": [], "part": {"kind": kind, **told}, **options}

    def commit(self, by: str, *, tries_again: bool = True) -> None:
        graph = compile_plan(Plan.model_validate(self.graph.data | {"steps": self.listed}))
        command = Replan(
            self._root.run_id, graph, self._root.inputs, self._version, confirmed=True, tries_again=tries_again
        )
        replanning.replan(self._turn, command, by=by)


def say(turn: Turn, command: Say) -> None:
    root = root_of(turn, command.run_id)
    draft, earlier = _Draft(turn, root), _addressed(turn, command)
    said = draft.parts("reply", "follow_up")
    if any(data["part"].get("key") == command.key for data in said):
        return
    if len(said) >= MAX_MESSAGES:
        raise Conflict(f"run {root.run_id!r} has had {MAX_MESSAGES} messages, which is the limit; start another")
    ended = draft.cut_short()
    if ended and draft.graph.plan.ask is None and root.stopping is None:
        raise Conflict(f"run {root.run_id!r} ended before its plan did, and takes no messages; see `waybill retry`")
    draft.drop(ended & {data["id"] for data in said})  # this message takes the place of any that got no answer
    if earlier:
        agent, options = (
            earlier.agent or "",
            turn.state.node(earlier).spec.model_dump(include=_FOLLOWED, exclude_unset=True),
        )
        before = next((data for data in draft.listed if data["id"] == top_level(earlier.id)), None)
    else:
        agent, options, before = COMMANDER, {}, next(reversed(draft.parts("reply")), None)
    part = {"given": command.text, "key": command.key, "continues": earlier.id if earlier else before and before["id"]}
    part["after_error"] = root.error if root.closed or not said else said[-1]["part"].get("after_error")
    # A message that fails must not abort the work that it asks about.
    options["on_failure"] = "continue" if draft.listed else "abort_plan"
    for option, rendered in {"writes": earlier.writes, "keys": earlier.keys}.items() if earlier else ():
        if rendered and not any(map(OPENING.search, rendered)):
            options[option] = rendered
    # To follow a step is also to start from its commit.
    if before and (options.get("repo") or not (earlier or draft.steps[before["id"]]).closed):
        options["wait_for"] = [before["id"]]
    new = draft.new("follow_up" if earlier else "reply", agent, part, **options)
    merges_to_come = [data for data in draft.parts("merge") if not proposals.is_finished(draft.steps[data["id"]])]
    if draft.listed and (draft.graph.plan.ask is None or draft.listed[-1] in merges_to_come):
        _insert_before_last(draft, new)
    else:
        draft.listed.append(new)
    draft.commit(USER, tries_again=False)


def _addressed(turn: Turn, command: Say) -> Step | None:
    if command.step_id is None:
        return None
    step = turn.state.find(task_id(command.run_id, command.step_id))
    if step is None or not policy.is_planned(step) or step.state == State.SUPERSEDED or step.agent in (None, USER):
        raise NotFound(f"run {command.run_id!r} has no step {command.step_id!r} that an agent works on")
    if step.part not in (None, "follow_up"):
        raise Conflict("the organizer hears only from the commander; say it to the run")
    return step


def _insert_before_last(draft: _Draft, new: Data) -> None:
    """The last step gives the run its result, and must go on waiting only for what it did."""
    *others, last = draft.listed
    if last.get("wait_for") is None:
        last = last | {"wait_for": [data["id"] for data in others[-1:]]}
    draft.listed = [*others, new, last]


def revise(turn: Turn, step: Step) -> None:
    """For a step that is DONE with a reply or a plan, or whose decider chose to replan. Nothing else is half done."""
    if step.closed or policy.is_halted(turn.state, step):
        return
    draft = _Draft(turn, turn.state.step(step.run_id, ""))
    try:
        if step.state == State.BLOCKED:
            _after_failure(turn, draft, step)
        elif step.part == "plan":
            _after_plan(turn, draft, step)
        else:
            _after_reply(turn, draft, step)
    except (Invalid, StepError) as error:
        failure.fail(turn, step, str(error))


def _after_reply(turn: Turn, draft: _Draft, step: Step) -> None:
    said = dict(step.output or {}).get("data", "")  # only text is large enough to be a reference
    try:
        reply = Reply(reply=said) if isinstance(said, str) else Reply.model_validate(said)
    except ValidationError:
        raise StepError("a commander's output is text, or a map with 'reply', 'hint' or 'terminate'") from None
    if reply.hint is not None or reply.terminate:
        if draft.graph.plan.ask is None:
            raise StepError("only a run that `waybill ask` began has an organizer")
        draft.drop(draft.cut_short())
        if reply.terminate:
            draft.drop(proposals.unfinished_work(draft.steps) | {data["id"] for data in draft.open_parts("plan")})
        if reply.hint is not None:
            words = dict(step.input or {}).get("data")
            _start_organizer(draft, {"request": words, "hint": reply.hint}, afresh=reply.terminate)
        draft.commit(ORCHESTRATOR)
    # From here on it is what the user reads, so the hint stays only in the receipts.
    told = "The organizer takes this on." if reply.hint is not None else "The work is stopped." * reply.terminate
    changes = {} if isinstance(said, str) else {"output": {"data": reply.reply or told}, "summary": None}
    endings.close(turn, step, State.DONE, **changes)


def _after_failure(turn: Turn, draft: _Draft, step: Step) -> None:
    _, hint = decisions.said(turn.state.step(step.run_id, step.awaits or ""))
    draft.drop({top_level(step.id)})
    _start_organizer(draft, {"hint": hint, "failure": f"step {step.id} failed: {step.error}"}, afresh=False)
    draft.commit(ORCHESTRATOR)


def _start_organizer(draft: _Draft, given: Data, *, afresh: bool) -> None:
    if not afresh and (plan := [data for data in draft.graph.data["steps"] if "part" not in data]):
        given["plan"] = plan
    overtaken = draft.open_parts("plan", "merge")
    for data in overtaken:  # one organizer at a time, who gets what the last had not yet acted on
        for key, old in (data["part"].get("given") or {}).items():
            given[key] = old if key == "plan" else "\n\n".join(map(str, filter(None, [old, given.get(key)])))
    draft.drop({data["id"] for data in overtaken})
    earlier = [] if afresh else [data["id"] for data in draft.parts("plan", "merge")]
    continues = overtaken[0]["part"].get("continues") if overtaken and not afresh else next(reversed(earlier), None)
    assert draft.graph.plan.ask
    accept = [{"plan": True}, *([{"agent": USER}] if draft.graph.plan.ask.approve_plans else [])]
    part = {"given": given, "continues": continues}
    draft.listed.append(draft.new("plan", ORGANIZER, part, accept=accept, max_rounds=MAX_PLAN_ROUNDS))


def _after_plan(turn: Turn, draft: _Draft, step: Step) -> None:
    is_checked = any(item["check"] == "plan" for item in step.evidence) and all(it["passed"] for it in step.evidence)
    if draft.graph.plan.ask is None or not is_checked:
        raise StepError("only a plan that has passed its checks is added, and only to a run that `waybill ask` began")
    new, ended = proposals.propose(turn.state, step, None)
    draft.listed = [data for data in draft.listed if data["id"] not in ended] + new
    nodes = compile_plan(Plan.model_validate(draft.graph.data | {"steps": draft.listed})).root.children
    results = {}
    for name in (data["id"] for data in new):
        # In full only what no other step has built on.
        fields = ("state", "summary" if nodes[name].successors else "output")
        results[name] = {field: f"{{{{ steps[{json.dumps(name, ensure_ascii=False)}].{field} }}}}" for field in fields}
    draft.listed.append(draft.new("merge", ORGANIZER, {"continues": step.id}, input=results))
    draft.commit(ORCHESTRATOR)
    endings.close(turn, step, State.VERIFIED)
