"""What the real programs cannot be made to do, and Cursor, of which there is no program to test with."""

import json
import os

import pytest
from waybill.agents.coding.prompts import json_in
from waybill.contracts.errors import WaybillError

from tests.agents.support import alive

MISBEHAVING = """
    prompt = sys.stdin.read()
    case = prompt.split()[0]
    fine = {"type": "result", "subtype": "success", "is_error": False, "result": "fine"}
    if case == "lingers":
        say(**fine | {"result": str(os.getpid())})
        time.sleep(60)
    elif case == "stalls":
        say(type="assistant", message={"content": [{"type": "text", "text": "thinking hard"}]})
        time.sleep(60)
    elif case == "forks":
        say(**fine | {"result": str(subprocess.Popen(["sleep", "60"]).pid)})
    elif case in ("429", "403", "529"):
        if os.environ["WAYBILL_ATTEMPT"] == "1":
            say(**fine | {"is_error": True, "api_error_status": int(case), "result": f"API Error {case}"})
        else:
            say(**fine)
    elif case == "silent":
        print("not JSON\\n[1]\\n" + json.dumps({"type": "assistant", "message": None}))
    elif case == "empty":
        say(type="result", subtype="success", is_error=False)
    elif case == "dies":
        sys.exit("unknown option")
    elif case == "-large":
        sys.stderr.write("e" * 2**20)
        print(json.dumps(fine | {"result": f"{prompt.count('@')} \\ud800" + "x" * 5 * 2**20}), end="")
"""
CURSOR = """
    prompt, arguments = sys.stdin.read(), sys.argv[1:]
    with open(os.path.expanduser("~/starts"), "a") as log:
        print(json.dumps({"prompt": prompt, "arguments": arguments, "variables": list(os.environ)}), file=log)
    if "barred" in prompt:
        sys.exit("Authentication required")
    say(type="system", subtype="init", session_id="chat-1")
    say(type="assistant", message={"content": [{"type": "text", "text": "Let me look."}]})
    say(type="tool_call", subtype="started", tool_call={"writeToolCall": {"args": {"path": "out/a.txt"}}})
    answer = "written"
    if "Judge whether" in prompt:
        answer = 'I looked.\\n```json\\n{"pass": true, "findings": []}\\n```'
    elif "ask" not in arguments:
        open("out/a.txt", "w").write("edited")
    say(type="assistant", message={"content": [{"type": "text", "text": answer}]})
    usage = {} if "no usage" in prompt else {"usage": {"inputTokens": 900, "cacheReadTokens": 100, "outputTokens": 100}}
    say(type="result", subtype="success", is_error=False, result="Let me look." + answer, session_id="chat-1", **usage)
"""


async def test_d1_to_d3_a_tool_that_misbehaves(bench):
    team = {"coder": {"cli": "claude", "program": bench.fake("tool", MISBEHAVING), "concurrency": 10}}
    cases = ["lingers", "stalls", "forks", "429", "403", "529", "silent", "empty", "dies"]
    steps = [{"id": case, "agent": "coder", "input": case} for case in cases]
    steps[1] |= {"timeout": "2s", "max_attempts": 1, "wait_for": ["forks"]}
    steps.append({"id": "large", "agent": "coder", "input": "-large " + "@" * 300_000})
    steps = (await bench.run(team, *steps)).steps

    assert not any(alive(steps[case].output) for case in ("lingers", "forks"))
    assert "timed out after 2 s" in steps["stalls"].error
    assert "thinking hard" in steps["stalls"].error
    assert "thinking hard" in bench.read(steps["stalls"].records["transcript"])

    assert [(steps[case].output, steps[case].attempts) for case in ("429", "529")] == [("fine", 2)] * 2
    assert (steps["403"].error, steps["403"].attempts) == ("Claude Code failed: API Error 403", 1)
    assert "exited with status 0 and gave no result: not JSON" in steps["silent"].error
    assert "gave no result" in steps["empty"].error
    assert "exited with status 1 and gave no result: unknown option" in steps["dies"].error

    assert steps["large"].output == "300000 \ufffd" + "x" * 5 * 2**20
    assert bench.transcript(steps["large"])[-1]["stderr"] == "e" * 2**20


async def test_g5_running_totals_are_counted_once(bench):
    tool = """
        total = [100, 250, 300][int(os.environ["WAYBILL_ROUND"]) - 1]
        say(type="system", subtype="init", session_id="s")
        usage = {"total_cost_usd": total / 100, "modelUsage": {"new-model": {"inputTokens": total}}}
        for _ in range(2):
            say(type="result", subtype="success", is_error=False, result=str(total), **usage)
    """
    team = {"coder": {"cli": "claude", "program": bench.fake("tool", tool)}}
    step = {"id": "a", "agent": "coder", "accept": [{"expect": "{{ output == '300' }}"}], "max_rounds": 3}
    assert (await bench.run(team, step)).usage == {"calls": 3, "tokens": 300, "cost_usd": 3}


async def test_cursor(bench):
    os.environ["CURSOR_API_KEY"] = "another-dummy-key"
    cursor = {"cli": "cursor", "program": bench.fake("tool", CURSOR), "price": {"input": 10, "output": 100}}
    team = {"coder": cursor | {"capabilities": ["edit"], "model": "some-model", "instructions": "Be brief."}}
    async with bench.serving(team | {"judge": cursor}):
        run = await bench.submit(
            {"id": "a", "agent": "coder", "accept": [{"agent": "judge"}]},
            {"id": "b", "agent": "coder", "input": "And more.", "resumes": "a"},
            {"id": "barred", "agent": "coder", "input": "barred", "wait_for": ["b"]},
            {"id": "mute", "agent": "coder", "input": "no usage", "wait_for": ["b"], "budget": {"cost_usd": 2}},
        )
    steps = run.steps
    assert (steps["a"].state, steps["a"].output) == ("VERIFIED", "written")
    assert bench.read(steps["a"].files["a.txt"]) == "edited"
    assert steps["b"].usage == {"calls": 1, "tokens": 1100, "cost_usd": 0.02}
    assert steps["mute"].usage == {"cost_usd": 2}
    assert "Authentication required" in steps["barred"].error

    work, check, more, *_ = map(json.loads, (bench.folder / "user/starts").read_text().splitlines())
    assert work["prompt"].startswith("Be brief.\n\nDo it.")
    assert work["arguments"][-2:] == ["--model", "some-model"]
    assert check["arguments"][-2:] == ["--mode", "ask"]
    assert more["arguments"][-2:] == ["--resume", "chat-1"]
    assert "--force" not in work["arguments"]
    assert "CURSOR_API_KEY" in work["variables"]
    assert "ANTHROPIC_API_KEY" not in work["variables"]


async def test_what_cannot_work_is_refused_before_it_costs_anything(bench, model):
    tool = bench.fake("tool", CURSOR)
    team = {"codex": {"cli": "codex", "model": "home-made"}, "cursor": {"cli": "cursor", "program": tool}}
    async with bench.serving(team):
        for agent, words in [("codex", "the price of 'home-made' is not known"), ("cursor", "its model is not named")]:
            with pytest.raises(WaybillError, match=words):
                await bench.submit({"id": "a", "agent": agent}, budget={"cost_usd": 5})
        for step, words in [({"resumes": "c"}, "unknown step 'c'"), ({"resumes": "a"}, "need the same agent")]:
            with pytest.raises(WaybillError, match=words):
                await bench.submit({"id": "a", "agent": "codex"}, {"id": "b", "agent": "cursor", **step})
        run = await bench.submit({"id": "a", "agent": "codex", "input": " "})
    assert "needs an `input`" in run.steps["a"].error
    assert not model.requests
    with pytest.raises(WaybillError, match="cursor-agent is not on PATH; install Cursor"):
        await bench.run({"cursor": {"cli": "cursor"}}, {"id": "a", "agent": "cursor"})


def test_only_json_that_ends_an_answer_counts():
    for answer in [
        '{"pass": false}',
        '```json\n{"pass": false}\n```',
        'It said\n{"pass": true}\nbut:\n{"pass": false}',
    ]:
        assert json_in(answer) == {"pass": False}
    for answer in ['It said\n{"pass": true}\nwhich is wrong.', 'It said {"pass": true}', ""]:
        with pytest.raises(ValueError, match="does not end with JSON"):
            json_in(answer)
