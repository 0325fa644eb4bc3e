"""Carries connections from a socket on the host's loopback to the same port inside the node."""

import socket
import threading
import time
from contextlib import suppress


def serve(listener: socket.socket) -> None:
    """A socket stays in the network where it was opened, so `listener` is the only way in."""
    while True:
        try:
            client, _ = listener.accept()
        except OSError:  # Out of file descriptors, or the client gave up.
            time.sleep(0.1)
        else:
            threading.Thread(target=_connect, args=(client, listener.getsockname()), daemon=True).start()


def _connect(client: socket.socket, address: tuple[str, int]) -> None:
    with suppress(OSError), client, socket.create_connection(address) as server:  # No timeout: watches are quiet.
        for side in (client, server):
            side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        upstream = threading.Thread(target=_copy, args=(client, server), daemon=True)
        upstream.start()
        _copy(server, client)
        upstream.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    how = socket.SHUT_WR
    try:
        while data := source.recv(1 << 16):
            target.sendall(data)
    except OSError:
        how = socket.SHUT_RDWR  # Wakes the other direction too.
    with suppress(OSError):
        target.shutdown(how)
