"""Runs `waybill` on a network that delivers each envelope twice, each copy after its own delay.

The noise lasts while the file `noise` is in the current folder. That grows by a byte for each copy that is sent.
"""

import asyncio
import os
import random
from contextlib import suppress

from waybill.broker.rabbitmq import RabbitBroker
from waybill.cli import main
from waybill.contracts.errors import Unavailable
from waybill.contracts.wire import unpack

LONGEST_DELAY_SECONDS = 0.2

publish = RabbitBroker.publish
on_their_way = set()


async def publish_later(broker, address, body):
    await asyncio.sleep(random.uniform(0, LONGEST_DELAY_SECONDS))
    with suppress(Unavailable, FileNotFoundError):
        await publish(broker, address, body)
        with os.fdopen(os.open("noise", os.O_WRONLY | os.O_APPEND), "w") as tally:
            tally.write(".")


async def publish_noisily(broker, address, body):
    if not os.access("noise", os.F_OK):
        await publish(broker, address, body)
        return
    for part in 2 * ([item.payload for item in unpack(body)] if body.startswith(b"[") else [body]):
        task = asyncio.create_task(publish_later(broker, address, part))
        on_their_way.add(task)
        task.add_done_callback(on_their_way.discard)


if __name__ == "__main__":
    RabbitBroker.publish = publish_noisily
    main()
