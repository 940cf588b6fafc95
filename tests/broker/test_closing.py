import asyncio

from waybill.broker.rabbitmq import RabbitBroker
from waybill.contracts.topology import REPORTS

from tests.broker.readers import MAILBOX, Readers


async def test_readers_and_clients_end_at_any_moment_of_a_cut(rabbit, proxy, logs):
    """aiormq can swallow a cancellation that meets a closing channel."""
    for turn in range(48):
        proxy.refuse(False)
        readers = Readers()
        broker = readers.own(RabbitBroker(proxy.url))
        worker = readers.take(broker, MAILBOX, 1)
        if turn % 2:
            await readers.consume(broker, REPORTS)
        await broker.publish(MAILBOX, b"fills the worker")
        await worker.next()
        proxy.refuse(turn % 3 > 0)
        proxy.cut()
        for _ in range(turn // 6):
            await asyncio.sleep(0)
        _, stuck = await asyncio.wait([asyncio.create_task(readers.close())], timeout=10)
        assert not stuck, f"in turn {turn}"
