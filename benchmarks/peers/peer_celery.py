import asyncio
import sys

from celery import Celery, chain, chord

from benchmarks.peers.job import JOB, START_SECONDS, process, report
from benchmarks.workloads import PATIENCE_SECONDS

WORKER = "--quiet worker --concurrency 2 --loglevel error --without-gossip --without-mingle --without-heartbeat"
RESULT_SECONDS = 120  # its client can wait for ever on a result that never comes

app = Celery("benchmark", broker=JOB["broker_url"], backend=JOB["redis_url"])
app.conf.update(
    task_default_queue="benchmark.celery",
    task_default_queue_type="quorum",
    task_default_exchange_type="topic",
    task_acks_late=True,
    broker_transport_options={"confirm_publish": True},
    worker_prefetch_multiplier=32,
    worker_enable_remote_control=False,
    result_expires=PATIENCE_SECONDS,
)


@app.task(name="step")
def step(value: int) -> int:
    return value + 1


@app.task(name="join")
def join(values: list[int]) -> int:
    return sum(values)


class Canvases:
    """Celery's client blocks, but nothing else needs the event loop."""

    async def chains(self, starts: list[int], depth: int) -> list[int]:
        runs = [chain(step.s(start), *(step.s() for _ in range(depth - 1)))() for start in starts]
        return [run.get(timeout=RESULT_SECONDS) for run in runs]

    async def wide(self, width: int) -> int:
        return chord(map(step.s, range(width)))(join.s()).get(timeout=RESULT_SECONDS)


if __name__ == "__main__":
    with process(sys.executable, "-m", "celery", "--app", __spec__.name, *WORKER.split(), C_FORCE_ROOT="1"):
        step.delay(0).get(timeout=START_SECONDS)
        asyncio.run(report(Canvases()))
