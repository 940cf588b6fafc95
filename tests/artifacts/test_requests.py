"""What a request tells a worker: where the orchestrator is, and which artifacts it names."""

import socket

import pytest
from pydantic import ValidationError
from waybill.contracts.calls import Delegate
from waybill.contracts.envelope import DoneBody
from waybill.contracts.references import named_in
from waybill.operations.advertising import advertised_urls
from waybill.settings import Settings


@pytest.mark.parametrize(
    ("host", "resolves_to", "told"),
    [
        ("127.0.0.1", "10.1.2.3", ["127.0.0.1"]),
        ("0.0.0.0", "10.1.2.3", ["10.1.2.3", "pod", "127.0.0.1"]),
        ("0.0.0.0", "127.0.1.1", ["pod", "127.0.0.1"]),
        ("::", "fd00::1", ["[fd00::1]", "pod", "[::1]"]),
    ],
)
def test_workers_are_told_the_addresses_that_its_neighbours_reach(monkeypatch, host, resolves_to, told):
    monkeypatch.setattr(socket, "gethostname", lambda: "pod")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", (resolves_to, 7600))])
    assert advertised_urls(Settings(), host, 7600) == [f"http://{each}:7600" for each in told]
    assert advertised_urls(Settings(advertise_url="https://proxy/waybill"), host, 7600) == ["https://proxy/waybill"]


@pytest.mark.parametrize("url", ["orchestrator:7600", "http://me:secret@host", "http://host:port"])
def test_an_address_that_workers_could_not_use_is_refused(url):
    with pytest.raises(ValidationError, match="takes a URL"):
        Settings(advertise_url=url)


def test_references_are_found_in_any_field_but_not_in_data():
    a, b, c = ({"sha256": digit * 64, "size": 1} for digit in "abc")
    done = DoneBody(started_at=0, output={"data": a}, files={"data": b}, records={"sha256": c})
    assert named_in(done) == {"b" * 64, "c" * 64}
    tasks = [{"agent": "x", "input": value} for value in (a, {"data": [b]})]
    assert named_in(Delegate(key="k", tasks=tasks)) == {"a" * 64}
