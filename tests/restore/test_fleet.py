"""A real dump of runs in mid-flight, which go on afterwards, is loaded into a new database."""

import json
import subprocess
import sys

from tests.fleet import Fleet
from tests.fleet.waiting import until
from tests.servers import clean_environment


def step(id, do, options=(), **arguments):
    return {"id": id, "agent": "work", "input": {"do": do, **arguments}, **dict(options)}


def restore(fleet, status=0):
    environment = clean_environment(WAYBILL_DATABASE_URL=fleet.urls["database"])
    command = [sys.executable, "-P", "-m", "waybill", "restore", "--json"]
    done = subprocess.run(command, cwd=fleet.folder, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stderr
    return done.stderr if status else json.loads(done.stdout)


def epochs(fleet, run):
    return [start.epoch for start in fleet.facts.starts(run)]


def test_a_restored_dump_finishes_its_runs(tmp_path, postgres, rabbitmq, redis_server, database_url, broker_url):
    unsafe = {"repeatable": False}
    with Fleet(tmp_path, database_url, broker_url, redis_server.start().new_database()) as fleet:
        api, facts = fleet.api, fleet.facts
        (survivor,) = fleet.scale()
        plain = api.submit(
            step("large", "text", size=100_000),
            step("held", "hold"),
            {"id": "length", "agent": "work", "input": {"value": "{{ steps.large.output | length }}"}},
        )
        effects = api.submit(
            step("recorded", "effect", key="recorded"),
            step("held", "hold"),
            step("idempotent", "effect", key="idempotent", idempotent=True),
            step("found", "effect", key="found", look_up=True),
            step("lost", "effect", key="lost"),
            step("unsafe", "echo", unsafe),
        )
        unmade = api.submit(step("held", "hold"), step("e", "effect", key="e"))
        cut = api.submit(step("held", "hold", unsafe))
        fenced = api.submit(step("held", "effect", key="k", pause="before"))
        for run in (plain, effects, unmade, cut, fenced):
            facts.await_gate(run)
        api.await_step(fenced, "held", "WORKING")
        dump = postgres.dump(database_url)

        # What the backup will never know.
        facts.open_gate(effects)
        api.wait(effects)
        unknown = api.submit(step("held", "effect", key="late", pause="before"))
        facts.await_gate(unknown)
        highest = max(start.epoch for start in facts.starts())
        fleet.orchestrators[0].kill()

        fleet.urls["database"] = postgres.new_database()
        assert "holds no ledger" in restore(fleet, status=2)
        postgres.load(dump, fleet.urls["database"])
        rabbitmq.empty_vhost(broker_url)
        redis_server.wipe()
        too_early = fleet.start_orchestrator()
        assert too_early.wait() == 2 and "Run `waybill restore`" in too_early.log()
        assert restore(fleet)["runs"] == {"default": sorted([plain, effects, unmade, cut, fenced])}

        # The survivor's attempts go on, and ask to make their effects, before it can be told of anything.
        facts.open_gate(unknown)
        facts.open_gate(fenced)
        assert fleet.scale() == [survivor]
        for run in (plain, unmade, cut):
            facts.open_gate(run)

        def answer(run, step_id, text, about):
            (question,) = api.wait(run, "BLOCKED")["questions"]
            assert about in question["text"]
            api.call("answer", run_id=run, step_id=step_id, text=text)

        assert api.wait(plain)["output"] == 100_000
        assert len(facts.starts(plain, "large")) == 1 and epochs(fleet, plain)[-1] > highest

        answer(effects, "lost", 'done "made lost"', "effect 'lost' may have been made after the backup")
        answer(effects, "unsafe", "skip", "may have run after the backup")
        assert api.wait(effects)["steps"]["found"]["output"] == "made found"
        assert facts.effect_keys(effects) == ["recorded", "idempotent", "found", "lost", "idempotent"]
        assert len(facts.starts(effects, "unsafe")) == 1

        answer(unmade, "e", "retry", "may have been made")
        answer(cut, "held", "retry", "cut short")  # and it is not asked about twice
        answer(fenced, "held", "retry", "effect 'k'")
        for run in (unmade, cut, fenced):
            api.wait(run)
        assert [facts.effect_keys(run) for run in (unmade, fenced, unknown)] == [["e"], ["k"], []]
        assert facts.effects(fenced)[0].epoch > highest
        until(lambda: any(it["kind"] == "late" for it in api.receipts(fenced)), "the old attempt's late report")
        assert "Traceback" not in fleet.logs()
    postgres.drop_database(fleet.urls["database"])
