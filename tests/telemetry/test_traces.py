"""Traces of embedded runs, as a collector receives them."""

import json
import os
import sys

import pytest
from waybill import Waybill
from waybill.contracts.errors import Refused
from waybill.telemetry.spans import traces_are_on

from tests.coding.bench import Bench
from tests.models.server import ModelServer, call, failure
from tests.telemetry.receiver import SECRET, paths

CLAUDE = """
    sys.stdin.read()
    say(type="stream_event", event={"type": "message_start", "message": {"model": "claude-sonnet-4-5"}})
    use = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "echo private"}}
    say(type="assistant", message={"content": [use, use | {"id": "t2", "name": "Read"}]})
    say(type="stream_event", event={"type": "message_delta", "usage": {"input_tokens": 7, "output_tokens": 3}})
    say(type="user", message={"content": [{"type": "tool_result", "tool_use_id": "t1", "content": "private"}]})
    say(type="result", subtype="success", is_error=False, result=json.dumps(dict(os.environ)))
"""


def echo(input):
    if input == "fail":
        raise ValueError("private")
    return input


def test_a_run_is_one_trace_through_fan_out_failure_and_a_new_plan(traced, tmp_path):
    each = {"id": "each", "agent": "echo", "for_each": [1, 2], "input": "private {{ item }}"}
    with Waybill(agents={"echo": echo}, home=tmp_path) as waybill:
        plan = {
            "name": "p",
            "on_failure": "abort_plan",
            "steps": [each, {"id": "last", "agent": "echo", "input": "fail"}],
        }
        run = waybill.wait(waybill.submit(plan))
        first = traced.trace(run.id, process=3, invoke_workflow=1)
        waybill.replan(run.id, {"name": "p", "steps": [each, {"id": "last", "agent": "echo", "input": "fine"}]})
        assert waybill.wait(run.id).output == "fine"
        spans = traced.trace(run.id, process=4, invoke_workflow=2)
    item = "step each > item each"
    assert paths(first) == [
        "step each",
        *[item] * 2,
        *[f"{item} > invoke_agent echo"] * 2,
        *[f"{item} > invoke_agent echo > process echo"] * 2,
        "step last",
        "step last > invoke_agent echo",
        "step last > invoke_agent echo > process echo",
    ]
    assert {it.name for it in first if it.failed} == {
        "invoke_workflow p",
        "step last",
        "invoke_agent echo",
        "process echo",
    }
    assert sorted(it.failed for it in spans if it.name == "step last") == [False, True]
    assert b"private" not in b"".join(traced.bodies)


async def test_model_and_tool_calls_hang_from_their_attempt(traced, tmp_path):
    bench = Bench(tmp_path)
    with ModelServer() as server:
        server.script(call("run_command", command="echo private; printenv"), failure(500), "A private answer.")
        team = {
            "model": server.agent("small", tools=["shell"], allow=["echo", "printenv"], capabilities=["edit"]),
            "coder": {"cli": "claude", "program": bench.fake("claude", CLAUDE)},
        }
        run = await bench.run(team, *({"id": name, "agent": name, "input": "private"} for name in team))
    assert run.state == "COMPLETED", [step.error for step in run.steps.values()]
    spans = traced.trace(run.id, process=3, chat=4, execute_tool=3)
    coder, model = "step coder > invoke_agent coder > ", "step model > invoke_agent model > "
    # The second attempt replays the first one's calls from the journal, which makes no span.
    assert [path for path in paths(spans) if "chat" in path or "execute_tool" in path] == [
        *(coder + name for name in ("chat claude-sonnet-4-5", "execute_tool Bash", "execute_tool Read")),
        *(model + name for name in ["chat small"] * 3 + ["execute_tool run_command"]),
    ]
    named = {span.name: span for span in spans}
    assert named["chat claude-sonnet-4-5"].about["gen_ai.usage.input_tokens"] == 7
    assert (named["execute_tool Bash"].failed, named["execute_tool Read"].failed) == (False, True)
    chats = [span for span in spans if span.name == "chat small"]
    assert sorted((it.failed, "gen_ai.usage.output_tokens" in it.about) for it in chats) == [
        *[(False, True)] * 2,
        (True, False),
    ]
    assert b"private" not in b"".join(traced.bodies)
    variables = json.dumps(run.steps["coder"].output)
    assert "PATH" in variables and SECRET not in variables


def test_no_agent_may_be_given_the_exporters_headers(tmp_path):
    team = {"agents": {"a": {"command": [sys.executable], "env": ["OTEL_EXPORTER_OTLP_TRACES_HEADERS"]}}}
    with pytest.raises(Refused, match="OTEL_EXPORTER_OTLP_TRACES_HEADERS"), Waybill(team=team, home=tmp_path) as it:
        it.run({"steps": [{"id": "a", "agent": "a"}]})


def test_a_run_that_is_not_sampled_sends_nothing(traced, tmp_path, monkeypatch):
    runs = []
    for sampler in ("always_off", "always_on"):
        monkeypatch.setenv("OTEL_TRACES_SAMPLER", sampler)
        with Waybill(agents={"echo": echo}, home=tmp_path) as waybill:
            runs.append(waybill.run({"steps": [{"id": "a", "agent": "echo"}]}).id)
    assert traced.trace(runs[1], process=1) and not traced.spans(runs[0])


@pytest.mark.parametrize(
    ("name", "value"), [("SDK_DISABLED", "TRUE"), ("TRACES_EXPORTER", "none"), ("EXPORTER_OTLP_PROTOCOL", "grpc")]
)
def test_the_standard_switches(traced, monkeypatch, name, value):
    assert traces_are_on() and "OTEL_EXPORTER_OTLP_ENDPOINT" in os.environ
    monkeypatch.setenv(f"OTEL_{name}", value)
    assert not traces_are_on()
