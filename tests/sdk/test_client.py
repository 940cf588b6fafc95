"""Plans in code, and the same methods embedded and on a fleet, async and blocking."""

import asyncio
import inspect
import subprocess
import sys
from pathlib import Path

import pytest
import waybill as package
from waybill import (
    BlockingWaybill,
    Budget,
    Check,
    Conflict,
    FormField,
    Input,
    Invalid,
    NotFound,
    Plan,
    Refused,
    RunBlocked,
    Step,
    Waybill,
    check_export,
)
from waybill.files import load_plan
from waybill.sdk.plans import compiled

from tests.cli.support import TOOLS, team
from tests.fleet import Fleet
from tests.servers import clean_environment


def test_a_plan_in_code_is_the_plan_of_the_same_file_and_has_the_same_faults():
    Path("plan.yaml").write_text(
        "inputs: {n: {type: json, default: null}}\nbudget: {timeout: 1m}\n"
        "steps: [{id: a, agent: x, input: [1], timeout: 2m, accept: [{schema: {type: string}}]}]"
    )
    step = Step(id="a", agent="x", input=(1,), timeout="2m", accept=[Check(schema={"type": "string"})])
    plan = Plan(inputs={"n": Input(type="json", default=None)}, budget=Budget(timeout=60), steps=[step])
    assert compiled(plan)[0].hash == load_plan(Path("plan.yaml")).graph.hash and plan.steps[0].timeout == 120
    for text, make in {
        "{id: a, agnet: x}": lambda: Step(id="a", agnet="x"),
        "{id: a, agent: x, timeout: soon}": lambda: Step(id="a", agent="x", timeout="soon"),
        "{id: a, agent: x, wait_for: [b]}": lambda: Plan(steps=[Step(id="a", agent="x", wait_for=["b"])]),
    }.items():
        Path("plan.yaml").write_text(f"steps: [{text}]")
        with pytest.raises(Invalid) as in_file:
            load_plan(Path("plan.yaml"))
        with pytest.raises(Invalid) as in_code:
            make()
        assert str(in_file.value).endswith(str(in_code.value))


def test_import_stays_light_and_every_name_resolves():
    code = "import sys; before = set(sys.modules); import waybill; print(*set(sys.modules) - before)"
    loaded = subprocess.check_output([sys.executable, "-c", code], env=clean_environment(), text=True).split()
    assert [name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names] == ["waybill"]
    assert "asyncio" not in loaded and all(getattr(package, name) for name in package.__all__)


def test_the_blocking_form_has_every_method():
    methods = {name for name, _ in inspect.getmembers(Waybill, inspect.isfunction) if not name.startswith("_")}
    assert methods - set(dir(BlockingWaybill)) == {"start", "close"}


@pytest.fixture(params=["embedded", "fleet"])
def waybill(request, tmp_path):
    Path("tools.py").write_text(TOOLS)
    agents = team("echo", "flaky", "files", "gate")["agents"]
    if request.param == "embedded":
        with Waybill(team={"agents": agents}) as waybill:
            yield waybill
        return
    with Fleet(tmp_path, *map(request.getfixturevalue, ("database_url", "broker_url", "redis_url")), agents) as fleet:
        fleet.scale()
        with Waybill(url=fleet.api_urls()[0], token=fleet.token) as waybill:
            yield waybill


def test_submit_follow_answer_cancel_retry_replan_and_export(waybill):
    echo = Plan(inputs={"n": Input(type="json")}, steps=[Step(id="a", agent="echo", input="{{ inputs.n }}")])
    results = waybill.wait_many(waybill.submit_many(echo, ({"n": n} for n in range(50))))
    assert [each.output for each in results] == list(range(50))
    assert waybill.run(echo, {"n": Path("not uploaded")}, id="same").output == "not uploaded"
    with pytest.raises(Conflict):
        waybill.submit(echo, {"n": 2}, id="same")
    with pytest.raises(Refused, match="an id has up to"):
        waybill.submit(echo, {"n": 2}, id="no/slash")
    with pytest.raises(Refused, match=r"inputs\.n"):
        waybill.submit(echo, {"n": float("nan")})
    with pytest.raises(NotFound):
        list(waybill.follow("nothing"))

    Path("given.bin").write_bytes(b"\0\r\n")
    steps = [
        Step(id="copy", agent="files", files={"given": "{{ inputs.file }}"}),
        Step(id="form", agent="user", input="Size?", form={"size": FormField(type="number")}),
        Step(id="flaky", agent="flaky", input="f"),
    ]
    plan = Plan(inputs={"file": Input(type="file")}, steps=steps, output="{{ steps.form.output.size }}")
    run = waybill.submit(plan, {"file": "given.bin"})
    followed = list(waybill.follow(run))
    (question,) = waybill.status(run).questions
    waybill.answer(run, "form", 3, subject=question.subject)
    with pytest.raises(RunBlocked, match="f is broken"):
        waybill.run(plan, {"file": Path("given.bin")}, id=run)
    exported = waybill.export(run, "export")
    assert exported.cases == ["cases/flaky"] and check_export("export", exported.head).equal
    assert (
        Path("export/evidence", waybill.status(run).steps["copy"].files["deep/copy.bin"]["sha256"]).read_bytes()
        == b"\0\r\n"
    )
    Path("f.mended").touch()
    assert waybill.retry(run).answered == ["flaky"]
    followed += waybill.follow(run, after=followed[-1].seq)
    assert followed == waybill.receipts(run) and waybill.wait(run).output == 3

    longer = Plan(inputs=plan.inputs, steps=[*steps, Step(id="gate", agent="gate", input="g")])
    assert waybill.replan(run, longer, dry_run=True).steps["copy"].action == "keep"
    waybill.replan(run, longer, confirmed=True)
    waybill.cancel(run)
    assert waybill.wait(run).state == "CANCELLED"
    Path("g.open").touch()
    waybill.retry(run, confirmed=True)
    result = waybill.wait(run, steps=True)
    assert (result.output, result.steps["copy"].attempts) == ("g", 1)


async def test_it_says_when_it_is_not_running_or_is_given_two_teams():
    with pytest.raises(Refused, match="not running"):
        await Waybill({}).status("r")
    with pytest.raises(Refused, match="a fleet runs its own team"):
        Waybill({"a": repr}, url="http://127.0.0.1:1")
    with Waybill({"a": repr}) as waybill:  # as in a notebook, where a loop is running already
        assert waybill.run({"steps": [{"id": "a", "agent": "a", "input": 1}]}).output == "1"


async def test_closing_ends_other_tasks_waits():
    async with Waybill({"a": asyncio.sleep}) as waybill:
        run = await waybill.submit({"steps": [{"id": "a", "agent": "a", "input": 600}]})
        receipts = waybill.follow(run)
        while (await anext(receipts)).kind != "started":
            pass
        waits = asyncio.gather(waybill.wait(run), anext(receipts), return_exceptions=True)
        await asyncio.sleep(0)
    assert [(type(each), "was closed" in str(each)) for each in await waits] == [(Refused, True)] * 2
