"""Each example of docs/python.md prints what its comments say."""

import re
from pathlib import Path

import pytest

from tests.cli.support import TOOLS, team
from tests.fleet import Fleet

PAGE = (Path(__file__).parents[2] / "docs" / "python.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def check(example, capsys):
    said = re.findall(r"print\(.*\)  # (.*)", example)
    exec(example, {"__name__": "example"})
    assert said and capsys.readouterr().out.splitlines() == said


@pytest.mark.parametrize("number", [number for number, each in enumerate(EXAMPLES) if "WAYBILL_URL" not in each])
def test_an_embedded_example(number, capsys):
    check(EXAMPLES[number], capsys)


def test_the_example_for_a_fleet(tmp_path, database_url, broker_url, redis_url, monkeypatch, capsys):
    (example,) = (each for each in EXAMPLES if "WAYBILL_URL" in each)
    Path("tools.py").write_text(TOOLS)
    with Fleet(tmp_path, database_url, broker_url, redis_url, team("echo")["agents"]) as fleet:
        fleet.scale()
        monkeypatch.setenv("WAYBILL_URL", fleet.api_urls()[0])
        monkeypatch.setenv("WAYBILL_TOKEN", fleet.token)
        check(example, capsys)
