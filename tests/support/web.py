"""A web server on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Web:
    """`routes` maps a path to bytes, or to a function that is given the request handler."""

    def __init__(self, tls=None):
        self.routes = {}
        self.requests = []
        self.closing = threading.Event()
        web = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                path = self.path.partition("?")[0]
                web.requests.append((path, dict(self.headers)))
                route = web.routes.get(path)
                if callable(route):
                    route(self)
                elif route is None:
                    self.reply(404)
                else:
                    tag = f'"{hashlib.sha256(route).hexdigest()}"'
                    self.reply(304) if self.headers["If-None-Match"] == tag else self.reply(200, route, ETag=tag)

            do_POST = do_GET

            def reply(self, code, body=b"", **headers):
                self.send_response(code)
                for key, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(key, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # Clients hang up on purpose.
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def serve(self, path, route):
        self.routes[path] = route
        return self.url + path

    def hits(self, path):
        return [headers for each, headers in self.requests if each == path]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()
