import pytest
from waybill.ledger import Ledger, open_database

from tests.ledger.driver import Driver


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where an empty database is."""
    return tmp_path / "ledger.db" if request.param == "sqlite" else request.getfixturevalue("database_url")


@pytest.fixture
async def connect(location):
    """Opens the ledger on a connection of its own, as another process would."""
    databases = []

    async def connect(project="default"):
        databases.append(await open_database(location))
        return Ledger(databases[-1], project)

    yield connect
    for database in databases:
        await database.close()


@pytest.fixture
async def ledger(connect):
    return await connect()


@pytest.fixture
def driver(ledger):
    return Driver(ledger)
