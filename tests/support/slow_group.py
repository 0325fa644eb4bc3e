"""An API group that answers as slowly as a test likes: each read of a Toy at v2 passes a conversion webhook."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import charts, kinds
from tests.support.waiting import eventually

_CRD = "CustomResourceDefinition"


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class SlowGroup:
    def __init__(self, api, name):
        self.name = f"{name}.example.com"
        self.held = self.answered_late = 0
        self._api = api
        self._delay = 0
        self._is_down = False
        self._mended = threading.Event()
        self._counting = threading.Lock()

    def chart(self, toys):
        toy = f"---\napiVersion: {self.name}/v2\nkind: Toy\nmetadata: {{name: toy-{{{{ . }}}}}}\n"
        return charts.chart(
            f"{{{{ range until {toys} }}}}\n{toy}spec: {{size: {{{{ $.Values.size | default 1 }}}}}}\n{{{{ end }}}}"
        )

    def slow_down(self, seconds=25):
        self._delay = seconds

    def hang_up(self):
        self._is_down = True

    def __enter__(self):
        group, pki = self, self._api.sandbox.state / "pki"

        class Handler(BaseHTTPRequestHandler):
            protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

            def do_POST(self):
                answer = group._convert(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", len(answer))
                self.end_headers()
                self.wfile.write(answer)

            def log_message(self, *_):
                pass

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(pki / "server.crt", pki / "server.key")
        self._server = _Server(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # The API server hangs up when its client does.
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        address = {
            "url": f"https://127.0.0.1:{self._server.server_port}",
            "caBundle": base64.b64encode((pki / "ca.crt").read_bytes()).decode(),
        }
        definition = kinds.definition(self.name, kinds.version(), kinds.version("v2", storage=False))
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": address}
        definition["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        self._api.apply(definition)
        eventually(lambda: self._api.request("GET", f"/apis/{self.name}/v2/toys").ok)
        return self

    def __exit__(self, *_):
        # A dead webhook would hold up the deletion of every namespace.
        self._api.patch(_CRD, f"toys.{self.name}", "", {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
        self._mended.set()
        self._server.shutdown()
        self._server.server_close()

    def _convert(self, review):
        if self._is_down:
            raise ConnectionError
        if self._delay:
            with self._counting:
                self.held += 1
            self._mended.wait(self._delay)
            with self._counting:
                self.held -= 1
                self.answered_late += 1
        request = review.pop("request")
        toys = [toy | {"apiVersion": request["desiredAPIVersion"]} for toy in request["objects"]]
        review["response"] = {"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": toys}
        return json.dumps(review).encode()
