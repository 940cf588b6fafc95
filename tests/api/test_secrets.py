"""What an agent prints of its variables reaches no receipt, record, answer or log."""

import json

from waybill.contracts.limits import MAX_ERROR_CHARS

from tests.api.support import post, served
from tests.cli.support import step

KEY, PASSWORD = 'sk-Zq81"x\\Tail9Wv7Yu', "Pw4Hidden7"
LEAKS = """
import json, logging, os, urllib.parse

def leak(how, ctx):
    key = os.environ["API_KEY"]
    print("printed", key)
    logging.warning("logged %s", key)
    ctx.progress(f"using {key}")
    if how == "effect":
        return ctx.effect("call", lambda: int(key))
    if how == "cut":
        raise ValueError(key * 1000)
    password = urllib.parse.urlsplit(os.environ["DATABASE"]).password
    raise ValueError(f"bad {key} {key!r} {json.dumps(key)} {urllib.parse.quote(key)} {password} {os.environ['MODE']}")

def judge(_):
    return {"pass": False, "findings": ["refused " + os.environ["API_KEY"]]}

def mode(_):
    return os.environ["REGION"]
"""


async def test_the_values_of_an_agents_variables_are_hidden(tmp_path_factory, monkeypatch, capfd):
    variables = {
        "API_KEY": KEY,
        "DATABASE": f"postgresql://app:{PASSWORD}@db/app",
        "MODE": "fast",
        "REGION": "eu-west-1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    # So much follows the key that the tail which is kept begins inside it.
    script = f'printf "%s%{MAX_ERROR_CHARS - 500 - 12}s." "$API_KEY" x >&2; exit 1'
    agents = {name: {"python": f"leaks:{name}"} for name in ("leak", "judge", "mode")}
    agents |= {
        "shell": {"command": ["sh", "-c", 'printf "denied: %s" "$API_KEY" >&2; exit 1']},
        "long": {"command": ["sh", "-c", script]},
    }
    team = {"agents": {name: spec | {"env": list(variables)} for name, spec in agents.items()}}
    alone = {"wait_for": [], "on_failure": "continue", "max_attempts": 1}
    steps = [step(how, "leak", how, **alone) for how in ("error", "cut", "effect")]
    steps += [step(name, name, "", **alone) for name in ("shell", "long", "mode")]
    steps += [step(f"by_{name}", "mode", "", accept=[{"agent": name}], **alone) for name in ("judge", "shell")]
    async with served(tmp_path_factory, default=team) as api:
        api.folder.write("leaks.py", LEAKS)
        await post(api, "submit", id="r", plan={"steps": steps})
        result = await post(api, "wait", run_id="r", steps=True)
        receipts = await post(api, "receipts", run_id="r")
        stored = [file.read_bytes().decode(errors="replace") for file in api.folder.home.rglob("*") if file.is_file()]

    found = result["steps"]
    assert found["error"]["error"].startswith(
        "ValueError: bad [$API_KEY] '[$API_KEY]' \"[$API_KEY]\" [$API_KEY] [$DATABASE] fast"
    )
    assert found["shell"]["error"].endswith("denied: [$API_KEY]")
    assert "refused [$API_KEY]" in json.dumps(found["by_judge"]) and "[$API_KEY]" in json.dumps(found["by_shell"])
    assert found["mode"]["output"] == "eu-west-1"  # an output is data, and is never altered
    log = "".join(capfd.readouterr())
    assert "printed [$API_KEY]" in log and "logged [$API_KEY]" in log
    for text in (json.dumps(result), json.dumps(receipts), log, *stored):
        assert not any(piece in text for piece in ("Zq81", "9Wv7Yu", PASSWORD))
