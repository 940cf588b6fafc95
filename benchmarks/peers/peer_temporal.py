import asyncio
import sys
import uuid
from datetime import timedelta
from typing import Any

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.peers.job import JOB, START_SECONDS, once_ready, process, report

PORT, QUEUE, STEP_LIMIT = JOB["ports"][0], "benchmark", timedelta(minutes=5)
SERVER = (
    f"server start-dev --headless --ip 127.0.0.1 --port {PORT} --log-level never --db-filename temporal.db "
    "--dynamic-config-value frontend.enableServerVersionCheck=false"
)


@activity.defn
async def step(value: int) -> int:
    return value + 1


@workflow.defn
class Chain:
    @workflow.run
    async def run(self, value: int, depth: int) -> int:
        for _ in range(depth):
            value = await workflow.execute_activity(step, value, start_to_close_timeout=STEP_LIMIT)
        return value


@workflow.defn
class FanOut:
    @workflow.run
    async def run(self, width: int) -> int:
        steps = (workflow.execute_activity(step, value, start_to_close_timeout=STEP_LIMIT) for value in range(width))
        return sum(await asyncio.gather(*steps))


class Workflows:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def chains(self, starts: list[int], depth: int) -> list[int]:
        return await asyncio.gather(*(self._run("Chain", start, depth) for start in starts))

    async def wide(self, width: int) -> int:
        return await self._run("FanOut", width)

    async def _run(self, name: str, *arguments: int) -> Any:
        return await self._client.execute_workflow(name, args=arguments, id=uuid.uuid4().hex, task_queue=QUEUE)


async def connect() -> Client:
    return await Client.connect(f"127.0.0.1:{PORT}")


async def work() -> None:
    client, runner = await connect(), UnsandboxedWorkflowRunner()
    await Worker(client, task_queue=QUEUE, workflows=[Chain, FanOut], activities=[step], workflow_runner=runner).run()


async def main() -> None:
    with process(JOB["server"], *SERVER.split()) as server:
        workflows = Workflows(await once_ready(connect, server))
        with process(sys.executable, "-m", __spec__.name, "worker"):
            await asyncio.wait_for(workflows.wide(1), START_SECONDS)
            await report(workflows)


if __name__ == "__main__":
    asyncio.run(work() if sys.argv[1:] == ["worker"] else main())
