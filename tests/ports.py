"""Ports on loopback for the servers that tests start."""

import random
import socket
from contextlib import suppress

# The system gives the ports above these to outgoing connections, and one could take a server's before it has started.
BELOW_EPHEMERAL = range(20_000, 32_000)


def free_ports(count):
    """Drawn at random, so that two workers do not choose alike."""
    ports = set()
    while len(ports) < count:
        port = random.SystemRandom().choice(BELOW_EPHEMERAL)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.add(port)
    return list(ports)
