"""A failed step as a plan of its own, with the input and files that it had."""

from typing import Any, NamedTuple

from waybill.contracts.errors import Refused
from waybill.contracts.receipt import State
from waybill.contracts.team import BUILT_IN_AGENTS
from waybill.contracts.values import Value
from waybill.core.graph import Graph, Node
from waybill.core.state import Step
from waybill.exports.layout import slug
from waybill.files import parse_plan

MAX_CASES = 100
# What ties a step to the rest of its plan.
_LEFT_OUT = {"wait_for", "when", "for_each", "steps", "input", "input_from", "files", "stop", "keys", "priority"}
_LEFT_OUT |= {"on_failure", "decider", "max_parallel", "tolerate", "item_budget", "accept", "resumes"}


class Case(NamedTuple):
    step_id: str
    folder: str
    plan: dict[str, Any]
    files: dict[str, Value]  # beside the plan
    left_out: list[str]  # checks that read the rest of the run


def has_failed(step: Step) -> bool:
    """Also one that waits for a decision about its failure, or was cancelled while it did."""
    is_undecided = step.decisions > 0 and step.state in (State.BLOCKED, State.CANCELLED)
    return step.error is not None and (step.state in (State.FAILED, State.SKIPPED) or is_undecided)


def cases_of(plan: Any, steps: list[Step]) -> list[Case]:
    failed = [step for step in steps if has_failed(step) and _can_run_alone(step)]
    graph, by_id = parse_plan(plan) if failed else None, {step.id: step for step in steps}
    cases: dict[str, Case] = {}
    for step in failed[:MAX_CASES]:
        assert graph
        name = slug(step.id).lower()  # some file systems ignore case
        folder = f"cases/{name}.{step.position}" if f"cases/{name}" in cases else f"cases/{name}"
        if step.node in graph.nodes and (case := _case(graph, step, by_id, folder)):
            cases[folder] = case
    return list(cases.values())


def _can_run_alone(step: Step) -> bool:
    is_work = step.role in ("step", "item", "delegate") and step.input is not None
    return is_work and step.agent is not None and step.agent not in BUILT_IN_AGENTS


def _case(graph: Graph, step: Step, steps: dict[str, Step], folder: str) -> Case | None:
    assert step.input
    node = graph.nodes[step.node]
    written = node.spec.model_dump(mode="json", by_alias=True, exclude_unset=True)
    # A delegated step has its parent's definition, of which the checks are not its own.
    spec: dict[str, Any] = {"id": node.id}
    if step.role != "delegate":
        spec |= {key: value for key, value in written.items() if key not in _LEFT_OUT}
    # From a file, so that no `{{` in the input is read as a template.
    spec |= {"agent": step.agent, "input_from": "{{ inputs.case_input }}"}
    files: dict[str, Value] = {"input.json": step.input}
    inputs: dict[str, Any] = {"case_input": {"type": "file", "default": "input.json"}}
    for number, (name, file) in enumerate(step.input_files.items(), 1):
        files[f"file{number}"] = file
        inputs[f"case_file{number}"] = {"type": "file", "default": f"file{number}"}
        spec.setdefault("files", {})[name] = f"{{{{ inputs.case_file{number} }}}}"
    left_out = []
    for index, check in enumerate(written.get("accept", []) if step.role != "delegate" else []):
        read = _read_by(node, index, step, steps)
        if read is None:
            left_out.append(check["expect"])
            continue
        inputs |= {name: {"type": "json", "default": data} for name, data in read.items()}
        spec.setdefault("accept", []).append(check)
    if "case_item" in inputs:
        spec["for_each"] = "{{ [inputs.case_item] }}"
    if "accept" not in spec:
        spec.pop("max_rounds", None)
    plan = {"name": f"case {step.task_id}", "on_failure": "abort_plan", "inputs": inputs, "steps": [spec]}
    try:
        parse_plan(plan)
    except Refused:
        return None
    return Case(step.id, folder, plan, files, left_out)


def _read_by(node: Node, index: int, step: Step, steps: dict[str, Step]) -> dict[str, Any] | None:
    """The values of the run that a check reads, as inputs of the case. None if they cannot be given to it."""
    values: dict[str, Any] = {}
    for path in sorted(node.expects[index].reads) if index in node.expects else ():
        match path:
            case ("inputs", name):
                values[name] = steps[""].inputs[name]
            case ("item",):
                holder = step
                while holder.role != "item":
                    holder = steps[holder.parent or ""]
                values["case_item"] = holder.item
            case ("input" | "output" | "files",):
                pass
            case _:
                return None
    is_inline = all("data" in value for value in values.values())
    return {name: value["data"] for name, value in values.items()} if is_inline else None
