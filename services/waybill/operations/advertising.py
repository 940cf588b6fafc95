"""Where a fleet's workers are told to find this orchestrator's API."""

import socket
from contextlib import suppress
from ipaddress import ip_address

from waybill.settings import Settings, http_url


def advertised_urls(settings: Settings, host: str, port: int) -> list[str]:
    """To be tried in order. `host` and `port` are those of the listening socket."""
    if settings.advertise_url:
        return [settings.advertise_url]
    if not ip_address(host).is_unspecified:
        return [http_url(host, port)]
    # In a container or a pod, its own name stands for the address that its neighbours reach.
    name, family = socket.gethostname(), socket.AF_INET6 if ":" in host else socket.AF_INET
    addresses: list[str] = []
    with suppress(OSError):
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(name, port, family, socket.SOCK_STREAM)]
    outward = [each for each in addresses if not (ip_address(each).is_loopback or ip_address(each).is_link_local)]
    return [http_url(each, port) for each in (*outward[:3], name, host)]
