"""A network namespace with only loopback, so that the real programs can reach the stand-in and nothing else."""

import socket
import subprocess
import sys

from tests.servers import clean_environment

# Raises loopback, hands a listening socket out of the namespace, and keeps the namespace alive until its parent goes.
_HOLDER = """
import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
parent, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(parent, [b"."], [listener.fileno()])
parent.recv(1)
"""


class Network:
    """`enter` starts a command inside. Where no namespace can be made it is empty, and `listener` is on the host."""

    def __init__(self):
        self._link, theirs = socket.socketpair()
        self._holder, handed = None, []
        with theirs:
            try:
                command = ["unshare", "--map-current-user", "--keep-caps", "--net", sys.executable, "-Sc", _HOLDER]
                self._holder = subprocess.Popen(command, stdin=theirs, env=clean_environment())
            except FileNotFoundError:
                pass
        if self._holder:
            handed = socket.recv_fds(self._link, 1, 1)[1]
        if handed:
            self.listener = socket.socket(fileno=handed[0])
            self.enter = ["nsenter", f"--target={self._holder.pid}", "--user", "--net", "--preserve-credentials"]
        else:
            self.listener, self.enter = socket.create_server(("127.0.0.1", 0)), []

    def close(self):
        self._link.close()
        self.listener.close()
        if self._holder:
            self._holder.wait()
