"""A tiny soak, and proof that each of its checks can fail."""

import asyncio
from dataclasses import replace
from random import Random

import asyncpg

from tests.soak.checks import CHECKS, check
from tests.soak.faults import WEIGHTS, Faults, deal
from tests.soak.plans import Job
from tests.soak.soak import Soak, new_fleet


def test_every_kind_of_fault_is_dealt():
    assert sorted(deal(len(WEIGHTS), Random(0))) == sorted(WEIGHTS)
    assert all(callable(getattr(Faults, kind)) for kind in WEIGHTS)


def test_a_tiny_soak_passes_and_each_check_notices_its_own_damage(tmp_path, postgres, rabbitmq, redis_server):
    servers = postgres.start(), rabbitmq.start(), redis_server.start()
    with new_fleet(tmp_path, servers, lease_seconds=3) as fleet:
        soak = Soak(fleet, servers, seed=1)
        soak.run(200, ["kill_worker", "cut_connections"])
        jobs = soak.workload.jobs
        assert soak.report(check(fleet, jobs)) == 0
        assert sum(len(job.executed) for job in jobs.values()) >= 200

        run = next(run for run, job in jobs.items() if job.effects)
        job = jobs[run]
        jobs[run] = replace(job, executed=[*job.executed, "never"], effects=[*job.effects, "never"], total=-1)
        for file, line in {
            "effects": f"{run} k0 1",
            "uses": f"{run} s0 0",
            "starts": " ".join(map(str, fleet.facts.starts(run, "s1")[0])),
            f"logs/{fleet.workers[0].name}.log": "Traceback (most recent call last):",
        }.items():
            with (tmp_path / file).open("a") as facts:
                print(line, file=facts)
        asyncio.run(execute(fleet.urls["database"], f"DELETE FROM calls WHERE run_id = '{run}'"))
        soak.workload.submit(Job([{"id": "unanswered", "agent": "user"}]), fleet.api)

        found = check(fleet, jobs)
        assert {name: len(cases) for name, cases in found.items()} == dict.fromkeys(CHECKS, 1)
        assert soak.report(found) == 1
    rabbitmq.delete_vhost(fleet.urls["broker"])


async def execute(url, statement):
    connection = await asyncpg.connect(url)
    await connection.execute(statement)
    await connection.close()
