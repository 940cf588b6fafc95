import json
import os
import time

import pytest

from tests.cli.support import eventually
from tests.models.server import APIS, ModelServer, Reply, call, failure, rate_limit, result, stall
from tests.models.support import KEY, SCHEMA


@pytest.mark.parametrize("api", APIS)
def test_a_conversation_with_a_tool_and_a_rate_limit(bench, server, api):
    times = []
    server.script(
        call("add", a=2, b=3),
        lambda _: times.append(time.monotonic()) or rate_limit(0.3),
        lambda _: times.append(time.monotonic()) or "Five.",
    )
    run = bench.run(api, {"sum": [2, 3]}, max_attempts=1)
    assert run.output == "Five.", run.steps["s"].error
    first, _, last = server.requests
    assert (first.api, first.last) == (api, '{"sum":[2,3]}') and "Be brief." in first.system
    assert first.tools["add"]["required"] == ["a", "b"]
    assert last.results == ["5"] and bench.acts() == ["add 2 3"]
    # The step was paused and tried again, and the client did not retry by itself.
    assert run.steps["s"].attempts == 2 and times[1] - times[0] >= 0.3
    assert (run.usage["tokens"], run.usage["calls"]) == (240, 2)
    records = run.steps["s"].records
    assert bench.text(records["transcript"]).endswith("[result of add]\n5\n\n[model]\nFive.\n\n")
    assert [message["kind"] for message in json.loads(bench.text(records["history"]))] == ["request", "response"] * 2
    keys = {"anthropic": "meant-for-the-paired-url", "responses": "none", "chat": KEY}
    assert first.headers["authorization"] == f"Bearer {keys[api]}"
    assert "meant-for-openai" not in str(first.headers)


def test_a_kill_repeats_only_the_request_in_flight(bench, server):
    server.script(
        call("write_file", path="out/draft.txt", content="one") + call("post", text="hello"),
        call("run_command", command="mkdir -p a/b; echo two > a/b/c; ln -s a/b/c link; rm out/posted.txt"),
        call("add", a=1, b=1),
        stall(),
        call("run_command", command="cat link >> out/draft.txt"),
        "Done.",
    )
    run_id = bench.start()
    eventually(lambda: len(server.requests) == 4)
    os.kill(int((bench.folder / "runner.pid").read_text()), 9)
    run = bench.wait(run_id)
    assert (run.output, run.steps["s"].attempts, len(server.requests)) == ("Done.", 2, 6)
    assert server.requests[4].messages == server.requests[3].messages
    assert bench.acts() == ["post hello", "add 1 1"]
    assert {name: bench.text(file) for name, file in run.files.items()} == {"draft.txt": "onetwo\n"}
    assert run.usage["calls"] == 5


def test_errors_of_the_provider(bench, server):
    server.script(failure(500), failure(503), "At last.")
    run = bench.run()
    assert (run.output, run.steps["s"].attempts, len(server.requests)) == ("At last.", 3, 3)

    server.script(failure(401, f"{KEY} is wrong"))
    error = bench.run(on_failure="abort_plan").steps["s"].error
    assert "[$SCRIPTED_KEY] is wrong" in error and KEY not in error and len(server.requests) == 4

    server.script(Reply("Half a sent", cut_short=True))
    assert "cut off" in bench.run(on_failure="abort_plan").steps["s"].error


@pytest.mark.parametrize(("api", "finish"), [("anthropic", "refusal"), ("chat", "content_filter")])
def test_an_answer_that_a_filter_cut_off_is_no_output(bench, server, api, finish):
    server.script(Reply("The first half of", finish=finish))
    assert "cut the answer off" in bench.run(api, on_failure="abort_plan").steps["s"].error


def test_a_request_that_outlasts_its_own_timeout_is_retried(bench, server):
    server.script(stall(), "In time.")
    assert bench.run("hasty").output == "In time."


def test_a_tool_call_that_is_written_as_text_is_no_answer(bench, server):
    printed = [
        '<tool_call>\n{"name": "ad", "arguments": {"a": 1',
        'I will add them:\n```json\n{"name": "add", "parameters": {"a": 1, "b": 2}}\n```',
        "add(a=1, b=2)",
        "<function=add>\n<parameter=a>1</parameter>",
    ]
    server.script(*printed, shown := 'Send {"name": "add"} to call it.')
    run = bench.run()
    assert "wrote a tool call as text" in bench.question(run).text and len(server.requests) == 4
    assert bench.answer(run, "retry").output == shown

    server.script(code := "```python\ntotal = 0\nadd(total, 1)\n```")
    assert bench.run().output == code


def test_malformed_output_goes_back_a_bounded_number_of_times(bench, server):
    server.script("No JSON.", result('{"result": [1,'), result({"result": [0]}), result({"result": [1, 2]}))
    assert bench.run("small").output == [1, 2]
    assert "minimum of 1" in server.requests[-1].last

    server.reset()
    server.script(*[result({"result": "x"})] * 4, result({"result": [3]}))
    run = bench.run("small")
    assert len(server.requests) == 4 and 'still wrong after 3 corrections: output: "x"' in bench.question(run).text
    assert bench.answer(run, "retry").output == [3] and len(server.requests) == 5


def test_turns_are_bounded_and_a_retry_goes_on(bench, server):
    server.script(*(call("add", a=n, b=0) for n in range(7)), result({"result": [7]}))
    run = bench.run("small")
    assert len(server.requests) == 6 and "no result in 6 turns" in bench.question(run).text
    assert "[call add]" in bench.text(run.steps["s"].records["transcript"])
    assert bench.answer(run, "retry").output == [7]
    assert (len(server.requests), len(bench.acts())) == (8, 7)


def test_a_long_history_is_compacted_once_and_paid_for(bench, server):
    server.when(lambda seen: not seen.tools, "All sums so far were small.")
    musing = [Reply(f"musing-{n} " * 700, call("add", a=n, b=0).calls, tokens=(1500 * n, 1500)) for n in (1, 2)]
    server.script(*musing, rate_limit(0), result({"result": [1]}))
    run = bench.run("small", "Sum it up.")
    assert run.output == [1], run.steps["s"].error
    assert [bool(seen.tools) for seen in server.requests] == [True, True, False, True, True]
    last = server.requests[-1].text
    assert "All sums so far" in last and "Sum it up." in last and "musing-1" not in last
    assert run.usage["calls"] == 4
    assert "musing-1" in bench.text(run.steps["s"].records["transcript"])


def test_a_model_checks_another_and_its_findings_reach_the_next_round(bench, server):
    finding = {"problem": "It does not rhyme.", "evidence": "line 1"}
    server.script(
        call("write_file", path="out/notes", content="In May."),
        "Roses.",
        result({"pass": "maybe"}),
        result({"pass": False, "findings": [finding]}),
    )
    server.script("Roses, noses.", result({"pass": True}))
    run = bench.run("chat", "A poem.", accept=[{"agent": "responses"}], max_rounds=2)
    assert (run.output, run.steps["s"].state) == ("Roses, noses.", "VERIFIED")
    assert (
        json.loads(server.requests[2].messages[0][1].splitlines()[0])["output"] == "Roses."
        and "In May." in server.requests[2].text
    )
    assert all(
        text in server.requests[4].text for text in ("A poem.", "It does not rhyme.", "Roses.", "out/notes:\nIn May.")
    )
    assert bench.text(run.files["notes"]) == "In May."


def test_files_are_attached_or_can_be_read(bench, server, tmp_path):
    files = {"note.txt": b"\xef\xbb\xbfsmall print", "dot.png": b"\x89PNG\r\n\x1a\n", "big.txt": b"a line\n" * 30_000}
    files["photo.png"] = files["dot.png"] + bytes(5 * 2**20)
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    inputs = {name.partition(".")[0]: tmp_path / name for name in files}
    server.script(call("read_file", path="big.txt", limit=2), call("read_file", path="dot.png"), "Seen.")
    plan = {"inputs": {name: {"type": "file"} for name in inputs}}
    run = bench.run("anthropic", plan=plan, inputs=inputs, files=[f"{{{{ inputs.{name} }}}}" for name in inputs])
    assert run.output == "Seen.", run.steps["s"].error
    first, second, third = server.requests
    assert all(text in first.text for text in ("note.txt:\nsmall print", "<image>", "big.txt (210000 bytes)"))
    assert first.last.endswith("photo.png (5242888 bytes)") and len(first.text) < 100_000
    assert "a line" not in first.text and "a line" in second.last and "<image>" in third.last
    assert "write_file" not in first.tools


def test_a_steps_schema_check_is_the_shape_of_its_output(bench, server):
    node = {"type": "object", "properties": {"parts": {"type": "array", "items": {"$ref": "#/$defs/node"}}}}
    tree = {"type": "object", "properties": {"root": {"$ref": "#/$defs/node"}}, "$defs": {"node": node}}
    for api in APIS:
        server.script(result({"root": {"parts": [1]}}), result({"root": {"parts": [{}]}}))
        run = bench.run(api, accept=[{"schema": tree}])
        assert (run.output, run.steps["s"].state) == ({"root": {"parts": [{}]}}, "VERIFIED"), run.steps["s"].error
        assert "#/$defs/node" in server.requests[-2].text
        assert server.requests[-1].tools["final_result"]["additionalProperties"] is True

    server.script(result({"result": [1]}))
    assert bench.run(accept=[{"schema": SCHEMA}]).output == [1]
    assert server.requests[-1].tools["final_result"]["properties"] == {"result": SCHEMA}


def test_a_redirect_does_not_take_the_key_elsewhere(bench, server):
    with ModelServer() as other:
        for api, path in (("anthropic", "messages"), ("chat", "chat/completions")):
            server.script(failure(307, location=f"{other.url}/v1/{path}"))
            assert bench.run(api, max_attempts=1, on_failure="abort_plan").state == "FAILED"
        assert (len(server.requests), other.requests) == (2, [])


def test_a_runner_is_reused_and_remembers_nothing(bench, server):
    runners = set()
    for word in ("first", "second"):
        server.script(call("add", a=1, b=1) + call("write_file", path=word, content="x"), "Done.")
        assert bench.run(given=word).output == "Done."
        runners.add((bench.folder / "runner.pid").read_text())
    assert len(runners) == 1 and server.requests[2].messages == [("user", "second")]


def test_a_step_resumes_an_earlier_ones_conversation(bench, server):
    server.script(call("write_file", path="a", content="x"), "Noted.", call("list_directory"), "Seven.", "What?")
    steps = [
        {"id": "tell", "agent": "chat", "input": "Remember seven."},
        {"id": "ask", "agent": "chat", "input": "Which number?", "resumes": "tell"},
        {"id": "afresh", "agent": "chat", "input": "And now?"},
    ]
    assert bench.waybill.run({"steps": steps}).output == "What?"
    said = [text for role, text in server.requests[2].messages if role != "tool" and text]
    assert said == ["Remember seven.", "Noted.", "Which number?"] and "seven" not in server.requests[4].text
