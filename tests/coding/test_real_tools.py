"""The real `claude` and `codex`, against a stand-in model server."""

import asyncio
import json
import os
import shutil
import threading
from pathlib import Path

import pytest

from tests.coding.bench import KEY, git
from tests.coding.replies import in_turn, shell, verdict, write
from tests.models.server import failure

pytestmark = pytest.mark.parametrize("cli", ["claude", "codex"])
MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-5.5"}
PRICE = {"input": 100, "output": 0}  # ten cents for each of the stand-in's replies
EDITS = {"capabilities": ["edit"]}


def agent(cli, **more):
    return {"cli": cli, "model": MODELS[cli], **more}


async def test_it_edits_a_file_and_its_spending_and_transcript_are_kept(cli, bench, model):
    del os.environ["PYTHONPATH"]  # so with Waybill's MCP server
    os.environ |= {"WAYBILL_WORKER_TOKEN": "the worker's", "OTHER_SECRET": "unlisted", "LISTED": "passed-on"}
    model.always(in_turn(write(cli, "out/a.txt", f"edited {KEY}"), shell(cli, "printenv"), f"All done. {KEY}"))
    coder = agent(cli, **EDITS, allow=["printenv"], env=["LISTED"], instructions='Be "brief".\nVery.')
    prompt = "/clear --and-then " + "word " * 60_000
    step = (await bench.run({"coder": coder}, {"id": "a", "agent": "coder", "input": prompt})).steps["a"]

    assert step.output in ("All done. [$ANTHROPIC_API_KEY]", "All done. [$LOCAL_KEY]"), step.error
    assert bench.read(step.files["a.txt"]) == step.output.replace("All done.", "edited") + "\n"
    listed = {"claude": 3 * (1000 * 3 + 100 * 15), "codex": 3 * (1000 * 5 + 100 * 30)}[cli] / 1e6
    assert step.usage == pytest.approx({"calls": 3, "tokens": 3300, "cost_usd": listed})
    assert prompt in model.requests[0].history
    assert 'Be \\"brief\\".\\nVery.' in json.dumps(model.requests[0].body)
    assert not {"web_search", "WebFetch", "Agent", "Task"} & set(model.requests[0].tools)
    variables = model.requests[-1].latest_results[1]
    assert "LISTED=passed-on" in variables
    assert not any(secret in variables for secret in (KEY, "unlisted", "the worker's"))
    transcript = json.dumps(bench.transcript(step))
    assert "out/a.txt" in transcript
    assert KEY not in transcript


async def test_it_needs_no_settings_and_no_model_under_a_cap(cli, bench, model):
    (Path.home() / ".codex/config.toml").unlink()
    del os.environ["ANTHROPIC_BASE_URL"]
    os.environ |= {"CODEX_API_KEY": KEY, "GATEWAY": "the-gateways-key"}
    model.always(in_turn('Here:\n```json\n{"count": 2}\n```'))
    coder = {"cli": cli, "base_url": model.url + "/v1" * (cli == "codex"), "key_env": "GATEWAY"}
    step = {"id": "a", "agent": "coder", "accept": [{"schema": {"type": "object", "required": ["count"]}}]}
    run = await bench.run({"coder": coder}, step, budget={"cost_usd": 5})
    assert (run.steps["a"].state, run.output) == ("VERIFIED", {"count": 2})
    assert 0 < run.usage["cost_usd"] < 0.1
    assert "the-gateways-key" in str(model.requests[0].headers) and KEY not in str(model.requests[0].headers)


async def test_the_makers_login_does_not_go_to_another_server(cli, bench, model):
    os.environ |= dict.fromkeys(("CODEX_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"), KEY)
    (Path.home() / ".claude").mkdir()
    stored = {
        ".claude/settings.json": {"apiKeyHelper": f"echo {KEY}", "env": {"ANTHROPIC_AUTH_TOKEN": KEY}},
        ".claude/.credentials.json": {"claudeAiOauth": {"accessToken": KEY, "scopes": ["user:inference"]}},
        ".codex/auth.json": {"OPENAI_API_KEY": KEY},
    }
    for name, data in stored.items():
        (Path.home() / name).write_text(json.dumps(data))
    model.always(in_turn("Done."))
    coder = agent(cli, base_url=model.url + "/v1" * (cli == "codex"))
    assert (await bench.run({"coder": coder}, {"id": "a", "agent": "coder"})).output == "Done."
    assert not any(KEY in str(request.headers) for request in model.requests)


async def test_the_key_that_the_team_names_goes_before_the_users_own(cli, bench, model):
    (Path.home() / ".claude").mkdir()
    (Path.home() / ".claude/settings.json").write_text(json.dumps({"env": {"ANTHROPIC_API_KEY": KEY}}))
    os.environ["TEAMS"] = "the-teams-own-key"
    model.always(in_turn("Done."))
    run = await bench.run({"coder": agent(cli, key_env="TEAMS")}, {"id": "a", "agent": "coder"})
    assert run.output == "Done.", run.steps["a"].error
    assert "the-teams-own-key" in str(model.requests[0].headers) and KEY not in str(model.requests[0].headers)


async def test_it_changes_nothing_beyond_its_grant(cli, bench, model):
    outside = bench.folder / "outside.txt"
    tries = [write(cli, "out/a.txt", "a"), write(cli, outside, "b"), shell(cli, f"touch {outside}")]
    model.always(in_turn(*tries, "I tried."))
    team = {"reader": agent(cli), "editor": agent(cli, **EDITS, allow=["true"])}
    steps = (await bench.run(team, *({"id": name, "agent": name} for name in team))).steps

    assert [step.output for step in steps.values()] == ["I tried."] * 2
    assert (list(steps["reader"].files), list(steps["editor"].files)) == ([], ["a.txt"])
    assert not outside.exists()
    assert cli == "codex" or bench.read(steps["editor"].records["denied"]).startswith(f"Write {outside}")


async def test_rounds_and_follow_ups_resume_its_session_in_new_folders(cli, bench, model):
    def script(request):
        if "Judge whether" in request.history:
            return verdict(cli, True) if "second answer" in request.history else verdict(cli, False, "it lacks a comma")
        if "One more thing" in request.history:
            return "third answer"
        if "lacks a comma" in request.history:
            return "second answer" if request.latest_results else write(cli, "out/b.txt", "mended")
        return "first answer"

    model.always(script)
    run = await bench.run(
        {"coder": agent(cli, **EDITS), "judge": agent(cli, **EDITS)},
        {"id": "a", "agent": "coder", "input": "Write a poem.", "accept": [{"agent": "judge"}], "max_rounds": 2},
        {"id": "b", "agent": "coder", "input": "One more thing.", "resumes": "a"},
    )
    first, second = run.steps.values()
    assert (first.state, first.round, second.output) == ("VERIFIED", 2, "third answer"), first.error
    assert bench.read(first.files["b.txt"]) == "mended\n"
    last = model.requests[-1].history
    assert (last.count("Write a poem."), last.count("first answer"), last.count("second answer")) == (1, 1, 1)
    # The tools report running totals, and nothing is counted twice.
    assert (run.usage["calls"], run.usage["tokens"]) == (len(model.requests), 1100 * len(model.requests))
    assert second.usage["cost_usd"] == pytest.approx(run.usage["cost_usd"] / len(model.requests))
    assert not any("Write" in it.tools for it in model.requests if "Judge whether" in it.history)


async def test_h3_an_unknown_session_starts_afresh_once_and_says_so(cli, bench, model):
    def script(request):
        if "Judge whether" not in request.history:
            return "second answer" if "lacks a comma" in request.history else "first answer"
        if "second answer" in request.history:
            return verdict(cli, True)
        for sessions in (".claude/projects", ".codex/sessions"):  # as on another worker
            shutil.rmtree(Path.home() / sessions, ignore_errors=True)
        for index in Path.home().glob(".codex/*.sqlite*"):
            index.unlink()
        return verdict(cli, False, "it lacks a comma")

    model.always(script)
    step = {"id": "a", "agent": "coder", "input": "Write a poem.", "accept": [{"agent": "judge"}], "max_rounds": 2}
    step = (await bench.run({"coder": agent(cli), "judge": agent(cli)}, step)).steps["a"]

    assert (step.state, step.attempts) == ("VERIFIED", 2), step.error
    assert "starts afresh" in step.summary
    assert all(words in model.requests[2].history for words in ("Write a poem.", "first answer", "lacks a comma"))
    assert sum("argv" in line for line in bench.transcript(step)) == 2


async def test_d2_errors_are_told_from_success(cli, bench, model):
    os.environ["CLAUDE_CODE_MAX_RETRIES"] = "0"
    refusals = {"busy": [failure(429, "slow down")], "broken": [failure(500, "it broke")]}

    def script(request):
        if "Say barred" in request.history:
            return failure(403, "this key is barred") if request.latest_results else shell(cli, "true")
        return next(
            (left.pop() for name, left in refusals.items() if f"Say {name}" in request.history and left), "fine"
        )

    model.always(script)
    steps = [{"id": name, "agent": name, "input": f"Say {name}."} for name in ("busy", "broken", "barred")]
    steps[0]["max_attempts"] = 1  # a pause uses none
    team = {step["id"]: agent(cli, env=["CLAUDE_CODE_MAX_RETRIES"]) for step in steps}
    steps = (await bench.run(team, *steps)).steps

    assert [(step.output, step.attempts) for step in steps.values()] == [("fine", 2), ("fine", 2), (None, 1)]
    assert "this key is barred" in steps["barred"].error
    assert steps["barred"].usage["tokens"] == 1100  # of the request before the error
    assert "transcript" in steps["barred"].records


@pytest.mark.parametrize("price", [PRICE, None], ids=["the team's price", "the listed price"])
async def test_parallel_steps_keep_to_a_shared_cap_and_go_on_when_it_is_raised(cli, bench, model, price):
    each = 0.1 if price else {"claude": 0.0045, "codex": 0.008}[cli]
    raised = threading.Event()
    # Each request takes a while, as a real one does.
    model.always(lambda _: "finished" if raised.wait(0.25) else shell(cli, "true"))
    async with bench.serving({"coder": agent(cli, price=price)}) as waybill:
        run = await bench.submit(*({"id": name, "agent": "coder"} for name in "abc"), budget={"cost_usd": 14 * each})
        assert [question.kind for question in run.questions] == ["budget"]
        assert 8 * each < run.usage["cost_usd"] <= 14 * each + 1e-6
        assert len(model.requests) <= 14 + 3  # one that was under way as each was stopped

        raised.set()
        model.requests.clear()
        await waybill.answer(run.id, run.questions[0].step_id, "raise cost_usd=100")
        run = await waybill.wait(run.id, steps=True)
    assert [step.output for step in run.steps.values()] == ["finished"] * 3
    assert all('"true"' in request.history.replace("\\", "") for request in model.requests)  # each remembers its work


async def test_a_stalled_tool_shows_what_it_did_and_keeps_its_usage_and_transcript_when_cancelled(cli, bench, model):
    ended = threading.Event()
    model.always(in_turn(shell(cli, "echo looking"), lambda _: ended.wait(60) and "late"))
    try:
        async with bench.serving({"coder": agent(cli)}) as waybill:
            run_id = await waybill.submit({"steps": [{"id": "a", "agent": "coder", "input": "Do it."}]})
            while "echo looking" not in ((await waybill.status(run_id)).steps["a"].live_output or ""):
                await asyncio.sleep(0.1)
            await waybill.cancel(run_id)
            while not (late := [it for it in await waybill.receipts(run_id) if it.facts.get("ended")]):
                await asyncio.sleep(0.05)
    finally:
        ended.set()
    assert late[0].facts["usage"]["tokens"] == 1100
    assert "echo looking" in bench.read(late[0].facts["body"]["records"]["transcript"])


async def test_its_edits_in_a_worktree_outlast_a_wait_for_budget(cli, bench, model):
    (repo := bench.folder / "repo").mkdir()
    git(repo, "init", "-q")
    git(repo, "commit", "-qm", "First", "--allow-empty")
    raised = threading.Event()

    def script(request):
        if "made anew" in request.history:
            return "Add two files" if "b.txt" in request.history else write(cli, "src/b.txt", "after")
        if "a.txt" not in request.history:
            return write(cli, "src/a.txt", "before")
        raised.wait(0.25)
        return shell(cli, "true")

    model.always(script)
    step = {"id": "a", "agent": "coder", "repo": "app", "writes": ["src"], "budget": {"cost_usd": 0.45}}
    async with bench.serving({"coder": agent(cli, **EDITS, price=PRICE)}, repos={"app": {"url": str(repo)}}) as waybill:
        run = await bench.submit(step)
        raised.set()
        await waybill.answer(run.id, run.questions[0].step_id, "raise cost_usd=5")
        step = (await waybill.wait(run.id, steps=True)).steps["a"]
    assert (step.output, step.attempts) == ("Add two files", 2)
    diff = bench.read(step.checks[0]["diff"])
    assert ("+before" in diff, "+after" in diff) == (True, True)
