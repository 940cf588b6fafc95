import pytest
from structlog.testing import capture_logs
from waybill.broker.rabbitmq import RabbitBroker

from tests.broker.readers import MAILBOX, OTHER_MAILBOX, Readers
from tests.servers import Proxy


@pytest.fixture
async def readers():
    readers = Readers()
    yield readers
    await readers.close()


@pytest.fixture
async def rabbit(broker_url, readers):
    """The orchestrator's client, with two mailboxes declared."""
    broker = readers.own(RabbitBroker(broker_url))
    await broker.declare(MAILBOX, OTHER_MAILBOX)
    return broker


@pytest.fixture
def proxy(broker_url):
    with Proxy(broker_url) as proxy:
        yield proxy


@pytest.fixture
def logs():
    with capture_logs() as entries:
        yield entries
