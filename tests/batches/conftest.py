import pytest

from tests.batches.support import TEAM, Desk
from tests.cli.support import project_in


@pytest.fixture
def project(tmp_path_factory):
    with project_in(tmp_path_factory) as project:
        project.write("waybill.yaml", {"agents": TEAM})
        yield project


@pytest.fixture
def desk(project):
    return Desk(project.folder)
