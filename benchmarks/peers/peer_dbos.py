import asyncio

from dbos import DBOS

from benchmarks.peers.job import report


@DBOS.step()
async def step(value: int) -> int:
    return value + 1


@DBOS.workflow()
async def chain(value: int, depth: int) -> int:
    for _ in range(depth):
        value = await step(value)
    return value


@DBOS.workflow()
async def fan_out(width: int) -> int:
    return sum(await asyncio.gather(*map(step, range(width))))


class Workflows:
    async def chains(self, starts: list[int], depth: int) -> list[int]:
        return await asyncio.gather(*(chain(start, depth) for start in starts))

    async def wide(self, width: int) -> int:
        return await fan_out(width)


if __name__ == "__main__":
    DBOS(config={"name": "benchmark", "system_database_url": "sqlite:///system.db", "log_level": "ERROR"})
    DBOS.launch()
    try:
        asyncio.run(report(Workflows()))
    finally:
        DBOS.destroy()
