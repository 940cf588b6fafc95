"""Another program's malformed AMQP properties hold up no queue."""

from datetime import UTC, datetime
from urllib.parse import urlsplit

import aio_pika
from pamqp import encode
from pamqp.commands import Basic
from pamqp.header import ContentHeader
from waybill.contracts.topology import DEAD_LETTERS, REPORTS

from tests.broker.readers import MAILBOX


async def test_malformed_properties_are_passed_over(rabbit, broker_url, readers, monkeypatch):
    time, marshal = datetime(2020, 1, 1, tzinfo=UTC), ContentHeader.marshal
    spoilt = {b"SPOIL": b"\xff\xfe\xfd\xfc\xfb", encode.timestamp(time): b"\x7f" * 8}
    login = urlsplit(broker_url).username
    odd = [{"content_type": "SPOIL"}, {"headers": {"SPOIL": 1}}, {"timestamp": time}, {}]

    def marshal_spoilt(header):
        data = marshal(header)
        for good, bad in spoilt.items():
            data = data.replace(good, bad)
        return data

    monkeypatch.setattr(ContentHeader, "marshal", marshal_spoilt)
    async with await aio_pika.connect(broker_url) as connection:
        channel = await (await connection.channel()).get_underlay_channel()
        for exchange in (REPORTS, MAILBOX):
            for properties in odd:
                signed = Basic.Properties(user_id=login, **properties)
                await channel.basic_publish(b"bad", exchange=exchange, properties=signed)
    await rabbit.publish(REPORTS, b"good")
    reports = await readers.consume(rabbit, REPORTS)
    assert len({(await reports.next()).speaker for _ in range(len(odd) + 1)} - {None}) == 1
    readers.take(rabbit, MAILBOX, 1)
    assert await (await readers.consume(rabbit, DEAD_LETTERS)).bodies(len(odd)) == [b"bad"] * len(odd)
