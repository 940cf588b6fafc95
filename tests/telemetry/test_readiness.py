import structlog
from structlog.testing import capture_logs
from waybill.ledger import open_database
from waybill.orchestrator import readiness

from tests.servers import Proxy


async def test_each_cause_of_an_outage_is_logged_once(postgres, database_url, monkeypatch):
    monkeypatch.setattr(readiness, "_FRESH_SECONDS", -1)
    monkeypatch.setattr(readiness, "log", structlog.get_logger)
    with Proxy(database_url) as proxy, capture_logs() as logs:
        database = await open_database(proxy.url)
        probe = readiness.WriteProbe(database)
        assert await probe.passes()
        proxy.refuse(True)
        proxy.cut()
        assert not await probe.passes()
        postgres.set_read_only(database_url, True)
        proxy.refuse(False)
        assert not await probe.passes() and not await probe.passes()
        await database.close()
    assert [entry["cause"].partition(":")[0] for entry in logs] == [
        "PostgreSQL cannot be reached",
        "PostgreSQL is read-only",
    ]
