import pytest

from tests.fleet import Fleet
from tests.fleet.services import FAULT_IN_LOG


@pytest.fixture(scope="module")
def fleet_options():
    return {}


@pytest.fixture(scope="module")
def shared_fleet(tmp_path_factory, postgres, rabbitmq, redis_server, fleet_options):
    """A module's tests share one, since its processes take longer to start than most tests to run."""
    database_url, broker_url = postgres.start().new_database(), rabbitmq.start().new_vhost()
    urls = database_url, broker_url, redis_server.start().new_database()
    with Fleet(tmp_path_factory.mktemp("fleet"), *urls, **fleet_options) as fleet:
        yield fleet
    postgres.start().drop_database(database_url)
    rabbitmq.start().delete_vhost(broker_url)


def runs_of(fleet):
    return fleet.api.call("overview", limit=1000)["runs"] if fleet.orchestrators else []


@pytest.fixture
def fleet(shared_fleet, postgres, rabbitmq, redis_server):
    """A test begins with `scale`. Afterwards all is healed, and no process may have logged a fault of its own."""
    earlier = {run["id"] for run in runs_of(shared_fleet)}
    logged = {name: len(service.log()) for name, service in shared_fleet.services.items()}
    yield shared_fleet
    logs = {name: service.log()[logged.get(name, 0) :] for name, service in shared_fleet.services.items()}
    print(*(f"--- {name}\n{log}" for name, log in logs.items() if log), sep="")
    for server in (postgres, rabbitmq, redis_server):
        server.start()
    for service in (*shared_fleet.orchestrators, *shared_fleet.workers):
        service.thaw()
        for link in service.links.values():
            link.refuse(False)
            link.stall(False)
    for run in runs_of(shared_fleet):
        if run["id"] not in earlier and run["state"] in ("RUNNING", "BLOCKED"):
            shared_fleet.api.try_call("cancel", run_id=run["id"])
    assert not [name for name, log in logs.items() if FAULT_IN_LOG.search(log)]
