"""Loopback ports that stay free while their server is down."""

import random
import socket

LOOPBACK = "127.0.0.1"
# Below the range that kernels give to outgoing connections, any of which could take the port during a restart.
CANDIDATES = range(20_000, 32_000)


def claim_port() -> socket.socket:
    """Claim a free TCP port until the returned socket is closed.

    The claim is a UDP socket with the same number: other test processes see it, and the server is not in its way.
    """
    for port in random.SystemRandom().sample(CANDIDATES, 100):
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind((LOOPBACK, port))
            with socket.socket() as probe:
                probe.bind((LOOPBACK, port))
        except OSError:
            claim.close()
        else:
            return claim
    raise RuntimeError(f"found no free loopback port from {CANDIDATES.start} to {CANDIDATES.stop}")
