import re

import pytest

from tests.fleet import Fleet

FAULT_IN_LOG = re.compile(r'Traceback|"level": "error"|\[error')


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


@pytest.fixture
def fleet(shared_fleet, postgres, rabbitmq, redis_server):
    """A test begins with `scale`. Afterwards all is healed, and no process may have logged a fault of its own."""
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
    if shared_fleet.orchestrators:
        for run in shared_fleet.api.call("overview", limit=100)["runs"]:
            if run["state"] in ("RUNNING", "BLOCKED"):
                shared_fleet.api.try_call("cancel", run_id=run["id"])
    assert not [name for name, log in logs.items() if FAULT_IN_LOG.search(log)]
