"""Proxies on loopback. Whatever host is asked for, they connect to that port on 127.0.0.1.

Loopback is never proxied, so a test names its server something like `api.test`, which only a proxy can reach.
"""

import base64
import select
import socket
import socketserver
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Proxy:
    """`scheme` is http, https (with a server's `tls`) or socks5. `asked` lists each host:port that it was asked for."""

    def __init__(self, scheme="http", login=None, tls=None):
        self.asked = []
        self.status = 200
        self._login = login
        self._closing = threading.Event()
        proxy = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                with suppress(OSError, ValueError):
                    client = tls.wrap_socket(self.request, server_side=True) if tls else self.request
                    with client, client.makefile("rb", buffering=0) as reader:
                        (proxy._socks if scheme == "socks5" else proxy._http)(client, reader)

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = True
        self.address = f"127.0.0.1:{self._server.server_address[1]}"
        self.url = f"{scheme}://{self.address}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def _http(self, client, reader):
        method, target, _ = reader.readline().decode().split()
        lines = list(iter(lambda: reader.readline().strip(), b""))
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        self.asked.append(url.netloc)
        allowed = not self._login or b"Proxy-Authorization: Basic " + base64.b64encode(self._login.encode()) in lines
        if not allowed or self.status != 200:
            client.sendall(b"HTTP/1.1 %d No\r\nContent-Length: 0\r\n\r\n" % (self.status if allowed else 407))
        elif method == "CONNECT":
            self._relay(client, url.port, to_client=b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            first = f"{method} /{target.split('/', 3)[3]} HTTP/1.1".encode()
            kept = [line for line in lines if not line.startswith(b"Proxy-")]
            self._relay(client, url.port, to_server=b"\r\n".join([first, *kept, b"Connection: close", b"", b""]))

    def _socks(self, client, reader):
        reader.read(reader.read(2)[1])
        client.sendall(b"\5\2" if self._login else b"\5\0")
        if self._login:
            user = reader.read(reader.read(2)[1])
            allowed = user + b":" + reader.read(reader.read(1)[0]) == self._login.encode()
            client.sendall(b"\1\0" if allowed else b"\1\1")
            if not allowed:
                return
        by_name = reader.read(4)[3] == 3
        host = reader.read(reader.read(1)[0]).decode() if by_name else socket.inet_ntoa(reader.read(4))
        port = int.from_bytes(reader.read(2))
        self.asked.append(f"{host}:{port}")
        self._relay(client, port, to_client=b"\5\0\0\1" + bytes(6))

    def _relay(self, client, port, to_client=b"", to_server=b""):
        with socket.create_connection(("127.0.0.1", port)) as server:
            for end, greeting in ((client, to_client), (server, to_server)):
                if greeting:
                    end.sendall(greeting)
            while not self._closing.is_set():
                for end in select.select([client, server], [], [], 0.2)[0]:
                    if not (data := end.recv(65536)):
                        return
                    (server if end is client else client).sendall(data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
