"""schemathesis against the API on PostgreSQL: no 5xx, and every answer is as the description says."""

import asyncio
import os
from pathlib import Path

from tests.api.fuzzing import PLAN
from tests.api.support import on_postgres, post
from tests.cli.support import TOKEN
from tests.servers import clean_environment

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# Streams do not end, and a random team could name a webhook on any host.
LEFT_OUT = r"/events/stream$|}/events$|/team/apply$"


async def test_no_request_breaks_the_api_or_its_description(database_url, tmp_path):
    examples, seed = os.environ.get("FUZZ_EXAMPLES"), os.environ.get("FUZZ_SEED", "1")
    async with on_postgres(database_url, tmp_path) as api:
        await post(api, "submit", id="real", plan=PLAN)
        await post(api, "schedule/add", name="real", cron="0 0 1 1 *", plan=PLAN)
        process = await asyncio.create_subprocess_exec(
            *("schemathesis", "run", f"{api.url}/openapi.json", "--header", f"Authorization: Bearer {TOKEN}"),
            *("--checks", CHECKS, "--exclude-path-regex", LEFT_OUT, "--suppress-health-check", "all"),
            *("--phases", "coverage,fuzzing" if examples else "fuzzing", "--max-examples", examples or "4"),
            *("--seed", seed, "--generation-database", "none", "--request-timeout", "120"),
            cwd=tmp_path,
            env=clean_environment(SCHEMATHESIS_HOOKS="tests.api.fuzzing", PYTHONPATH=Path(__file__).parents[2]),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        report = (await process.communicate())[0].decode()
    print(report)
    assert process.returncode == 0
