import pytest

from tests.telemetry.receiver import Receiver


@pytest.fixture(scope="package")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def traced(receiver, monkeypatch):
    for name, value in receiver.variables.items():
        monkeypatch.setenv(name, value)
    return receiver
