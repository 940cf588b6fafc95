import pytest
import structlog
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
def logs(monkeypatch):
    for module in ("faults", "handlers"):
        monkeypatch.setattr(f"waybill.broker.{module}.log", structlog.get_logger)
    with capture_logs() as entries:
        yield entries
