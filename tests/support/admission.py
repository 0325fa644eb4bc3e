"""A mutating admission webhook on loopback."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import eventually

_KIND, _VERSION = "MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1"


@contextmanager
def mutating(bundle, patch_for):
    """`patch_for` is given each request about a Deployment in the bundle's namespace, and returns a JSON patch."""
    api, pki, asked = bundle.api, bundle.api.sandbox.state / "pki", threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            patch = base64.b64encode(json.dumps(patch_for(request)).encode()).decode()
            review["response"] = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
            asked.set()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_):
            pass

    def is_in_force():
        pod = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
        probe = {"metadata": {"name": "probe"}, "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod}}
        api.request("POST", api.path("Deployment", "", bundle.namespace), probe, dryRun="All")
        return asked.is_set()

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pki / "server.crt", pki / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        authority = base64.b64encode((pki / "ca.crt").read_bytes()).decode()
        rule = {
            "apiGroups": ["apps"],
            "apiVersions": ["v1"],
            "resources": ["deployments"],
            "operations": ["CREATE", "UPDATE"],
        }
        webhook = {
            "name": "mutate.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": authority},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": bundle.namespace}},
            "rules": [rule],
        }
        api.apply({"apiVersion": _VERSION, "kind": _KIND, "metadata": {"name": bundle.name}, "webhooks": [webhook]})
        try:
            eventually(is_in_force)
            yield
        finally:
            api.delete(_KIND, bundle.name, api_version=_VERSION)
            server.shutdown()
