"""Receivers of notifications, on loopback."""

import json
import socketserver
import threading
from email import message_from_bytes, policy

from tests.support.waiting import eventually


class Inbox:
    """A webhook on a `Web`. `status` is its answer, or None to hang. `taken` has the `tries` that got 200."""

    def __init__(self, web, path, status=200):
        self.status = status
        self.tries, self.taken = [], []
        self._web = web
        self.url = web.serve(path, self._receive).replace("http", "json", 1)

    def _receive(self, request):
        message, status = json.loads(request.rfile.read(int(request.headers["Content-Length"]))), self.status
        self.tries.append(message)
        if status is None:
            self._web.closing.wait()
        if status == 200:
            self.taken.append(message)
        request.reply(status, b"{}")

    def titles(self):
        return [message["title"] for message in self.taken]

    def wait(self, count):
        eventually(lambda: len(self.taken) >= count)
        return self.taken[count - 1]


class MailServer:
    def __init__(self):
        mails = self.mails = []

        class Handler(socketserver.StreamRequestHandler):
            def handle(self):
                self.wfile.write(b"220 test\r\n")
                for line in self.rfile:
                    if line.upper().startswith(b"DATA"):
                        self.wfile.write(b"354 go on\r\n")
                        content = b"".join(iter(self.rfile.readline, b".\r\n"))
                        mails.append(message_from_bytes(content, policy=policy.default))
                    self.wfile.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")

        self._server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        self._server.daemon_threads = True
        self.port = self._server.server_address[1]
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
