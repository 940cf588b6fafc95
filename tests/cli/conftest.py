import pytest


@pytest.fixture
def servers(project, database_url, broker_url, redis_url):
    """An orchestrator's variables."""
    yield {"WAYBILL_DATABASE_URL": database_url, "WAYBILL_BROKER_URL": broker_url, "WAYBILL_REDIS_URL": redis_url}
    project.close()  # or its processes would go on declaring queues in a vhost that is being deleted


@pytest.fixture
def for_workers(servers):
    return {name: url for name, url in servers.items() if name != "WAYBILL_DATABASE_URL"}


@pytest.fixture(params=["embedded", "fleet"])
def anywhere(request, project):
    """A project in which `submit` and `wait` run a plan, either way."""
    if request.param == "fleet":
        project.start("worker", **request.getfixturevalue("for_workers"))
        project.serve("orchestrator", **request.getfixturevalue("servers"))
    return project
