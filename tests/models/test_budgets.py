import pytest
from waybill import Budget
from waybill.contracts.errors import Refused

from tests.models.server import Reply, call


def test_a_request_waits_until_its_budget_has_room(bench, server):
    server.script(call("add", a=1, b=1), call("add", a=2, b=2), "Done.")
    run = bench.run(budget={"calls": 2})
    assert (run.state, len(server.requests)) == ("BLOCKED", 2)
    bench.waybill.set_budget(run.id, Budget(calls=3), step_id="s")
    run = bench.wait(run.id)
    assert (run.output, len(server.requests)) == ("Done.", 3)
    assert run.usage == {"calls": 3, "tokens": 360, "cost_usd": pytest.approx(3 * 0.003)}


def test_an_answer_is_bounded_by_what_is_left(bench, server):
    server.script(lambda seen: Reply("It goes on and", tokens=(500, seen.max_tokens), cut_short=True), "Done.")
    run = bench.run(plan={"budget": {"cost_usd": 0.2}})
    assert (run.state, len(server.requests)) == ("BLOCKED", 1) and run.usage["cost_usd"] <= 0.2
    assert 512 <= server.requests[0].max_tokens < 2000
    bench.waybill.set_budget(run.id, Budget(cost_usd=10))
    assert bench.wait(run.id).output == "Done." and server.requests[1].max_tokens == 16_384

    assert bench.run(budget={"tokens": 100}).state == "BLOCKED" and len(server.requests) == 2


def test_a_cost_limit_needs_a_price(bench, server):
    with pytest.raises(Refused, match=r"agent 'responses'.*not known.*`price: "):
        bench.start("responses", plan={"budget": {"cost_usd": 1}})
    with pytest.raises(Refused, match="agent 'responses'"):
        bench.start(accept=[{"agent": "responses"}], plan={"budget": {"cost_usd": 1}})

    run = bench.run("responses", budget={"tokens": 1})
    bench.waybill.set_budget(run.id, Budget(tokens=10_000, cost_usd=1), step_id="s")
    assert "`price: " in bench.question(bench.wait(run.id)).text and server.requests == []

    server.script("Listed.")
    run = bench.run("anthropic", budget={"cost_usd": 1})
    assert run.output == "Listed." and 0 < run.usage["cost_usd"] < 0.01


def test_a_dearer_tier_of_service_is_counted(bench, server):
    server.script("Soon.")
    assert bench.run("hasty").usage["cost_usd"] > 1.5 * (100 * 5 + 20 * 30) / 1e6
