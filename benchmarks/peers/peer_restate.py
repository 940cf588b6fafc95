import asyncio
import sys
from pathlib import Path
from typing import Any

import aiohttp
import restate

from benchmarks.peers.job import JOB, once_ready, process, report

NODE, INGRESS, ADMIN, WORKER = (f"127.0.0.1:{port}" for port in JOB["ports"])
SETTINGS = {
    "RESTATE_BASE_DIR": str(Path("data").absolute()),
    "RESTATE_BIND_IP": "127.0.0.1",
    "RESTATE_BIND_ADDRESS": NODE,
    "RESTATE_ADVERTISED_ADDRESS": f"http://{NODE}",
    "RESTATE_INGRESS__BIND_ADDRESS": INGRESS,
    "RESTATE_ADMIN__BIND_ADDRESS": ADMIN,
    "RESTATE_DISABLE_TELEMETRY": "true",
    "RESTATE_LOG_FILTER": "error",
}
service = restate.Service("benchmark")


@service.handler()
async def step(ctx: restate.Context, value: int) -> int:
    return value + 1


@service.handler()
async def chain(ctx: restate.Context, run: dict[str, int]) -> int:
    value = run["start"]
    for _ in range(run["depth"]):
        value = await ctx.service_call(step, value)
    return value


@service.handler()
async def fan_out(ctx: restate.Context, width: int) -> int:
    calls = [ctx.service_call(step, value) for value in range(width)]
    return sum([await call for call in calls])


app = restate.app([service])


class Ingress:
    def __init__(self, http: aiohttp.ClientSession) -> None:
        self._http = http

    async def chains(self, starts: list[int], depth: int) -> list[int]:
        runs = ({"start": start, "depth": depth} for start in starts)
        return await asyncio.gather(*(self.post(f"{INGRESS}/benchmark/chain", run) for run in runs))

    async def wide(self, width: int) -> int:
        return await self.post(f"{INGRESS}/benchmark/fan_out", width)

    async def post(self, address: str, body: object) -> Any:
        async with self._http.post(f"http://{address}", json=body) as response:
            return await response.json()


async def main() -> None:
    host, port = WORKER.split(":")
    granian = f"-m granian --interface asgi --http 2 --no-log --host {host} --port {port} {__spec__.name}:app"
    with process(JOB["server"], **SETTINGS) as server, process(sys.executable, *granian.split()) as worker:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), raise_for_status=True) as http:
            ingress = Ingress(http)
            await once_ready(lambda: ingress.post(f"{ADMIN}/deployments", {"uri": f"http://{WORKER}"}), server, worker)
            # Enough runs to reach every partition, which start one by one.
            await once_ready(lambda: ingress.chains([0] * 100, 1), server, worker)
            await report(ingress)


if __name__ == "__main__":
    asyncio.run(main())
