import pytest

from tests.servers.s3 import S3


@pytest.fixture(scope="session")
def s3():
    with S3() as server:
        yield server
