import socket

import pytest

from tests.servers import Proxy


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture
def proxy(listener):
    with Proxy(f"amqp://me:secret@127.0.0.1:{listener.getsockname()[1]}/host?a=1") as proxy:
        yield proxy


@pytest.fixture
def ends(proxy, listener):
    with connect(proxy) as client, listener.accept()[0] as server:
        yield client, server


def connect(proxy):
    return socket.create_connection(("127.0.0.1", proxy.port))


def test_only_the_address_of_the_url_changes(proxy):
    assert proxy.url == f"amqp://me:secret@127.0.0.1:{proxy.port}/host?a=1"


def test_a_cut_closes_both_ends_and_new_connections_work(proxy, listener, ends):
    proxy.cut()
    assert [end.recv(1) for end in ends] == [b"", b""]
    with connect(proxy) as client, listener.accept()[0] as server:
        server.sendall(b"x")
        assert client.recv(1) == b"x"


def test_refusal_spares_open_connections(proxy, ends):
    client, server = ends
    proxy.refuse(True)
    with pytest.raises(ConnectionRefusedError):
        connect(proxy)
    client.sendall(b"x")
    assert server.recv(1) == b"x"
    proxy.refuse(False)
    connect(proxy).close()


def test_a_stall_holds_back_data_and_the_close(proxy, ends):
    client, server = ends
    proxy.stall(True)
    client.sendall(b"x")
    client.close()
    server.settimeout(0.2)
    with pytest.raises(TimeoutError):
        server.recv(1)
    server.settimeout(None)
    proxy.stall(False)
    assert [server.recv(1), server.recv(1)] == [b"x", b""]
