"""The two kinds of address, on either back end."""

from waybill.contracts.topology import HEARTBEATS


def is_transient(address: str) -> bool:
    """Heartbeats and workers' queues last as long as their reader. What they lose is repeated by its sender."""
    return address == HEARTBEATS or address.split(".", 3)[2:3] == ["worker"]
