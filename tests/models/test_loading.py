"""What is refused before any step starts."""

import re

import pytest
from waybill.agents import build_agent
from waybill.contracts.errors import Invalid, Refused
from waybill.core.validation import check_team
from waybill.files import parse_plan, parse_team

LOCAL = {"model": "openai:any", "base_url": "http://127.0.0.1:1/v1"}  # nothing here gets as far as a request


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"model": "gpt-5"}, "as PROVIDER:NAME"),
        ({"model": "deepseek:any"}, "DEEPSEEK_API_KEY is not set"),
        ({"model": "antropic:any"}, "did you mean anthropic:any"),
        ({**LOCAL, "key_env": "ABSENT"}, "ABSENT is not set"),
        ({**LOCAL, "key_env": "PRESENT", "env": ["PRESENT"]}, "tools must not see"),
        ({**LOCAL, "key_env": "WAYBILL_TOKEN"}, "the worker's own login"),
        ({**LOCAL, "tools": ["reed"]}, "did you mean 'read'"),
        ({**LOCAL, "tools": [{"python": "a:b", "mcp": ["c"]}]}, "exactly one of"),
        ({**LOCAL, "delegate_to": ["deployer"]}, "has the capability 'deploy', which 'a' lacks"),
        ({**LOCAL, "handoff_to": ["deploer"]}, "did you mean 'deployer'"),
        ({**LOCAL, "output_schema": {"type": "thing"}}, "not a valid JSON Schema"),
        ({**LOCAL, "settings": {"temprature": 0}}, "did you mean 'temperature'"),
        ({**LOCAL, "instructions": "x" * 200_000}, "move long instructions into skills"),
        ({"command": ["true"], "tools": ["read"]}, "'tools' is for model agents"),
    ],
)
async def test_a_faulty_entry(entry, message, tmp_path, monkeypatch):
    monkeypatch.setenv("PRESENT", "a-key")
    monkeypatch.setenv("WAYBILL_TOKEN", "a-token")
    with pytest.raises((Invalid, Refused), match=re.escape(message)):
        team = parse_team({"agents": {"a": entry, "deployer": {"command": ["true"], "capabilities": ["deploy"]}}})
        check_team(parse_plan({"steps": [{"id": "s", "agent": "a"}]}), team)
        agent = build_agent("a", team.agents["a"], team_folder=tmp_path, home=tmp_path)
        try:
            await agent.start()
        finally:
            await agent.close()
