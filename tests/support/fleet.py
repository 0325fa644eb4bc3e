"""A hub with real members, each behind a line that a test can cut, and BundleSets on it."""

import socket
import threading
from contextlib import suppress

import yaml

from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.api.set_names import CLUSTER
from tests.support import charts
from tests.support.api import Api
from tests.support.bundles import Bundle, describe, named
from tests.support.waiting import eventually

# It fails to render when the value `bad` is set.
FRAGILE = charts.chart("{{ if .Values.bad }}{{ fail .Values.bad }}{{ end }}\n" + charts.CONFIG)


class Line:
    """A TCP relay on loopback."""

    def __init__(self, port):
        self._target, self._sockets = ("127.0.0.1", port), []
        self._is_cut, self._flowing = False, threading.Event()
        self._flowing.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        self._is_cut = True
        while self._sockets:
            with suppress(OSError):
                self._sockets.pop().shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """Connections stay open, and nothing arrives."""
        self._flowing.clear()

    def mend(self):
        if not self._flowing.is_set():
            self.cut()
        self._is_cut = False
        self._flowing.set()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            with suppress(OSError):
                if not self._is_cut:
                    self._sockets += [client, server := socket.create_connection(self._target)]
                    for pair in ((client, server), (server, client)):
                        pair[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        threading.Thread(target=self._copy, args=pair, daemon=True).start()
                    continue
            client.close()

    def _copy(self, source, target):
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and self._flowing.wait():
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)


class Site:
    """One member."""

    def __init__(self, hub, name, sandbox, controller):
        self.hub, self.name, self.api, self.controller = hub, name, Api(sandbox), controller
        self.line = Line(int(self.api.server.rpartition(":")[2]))

    def kubeconfig(self):
        config = yaml.safe_load(self.api.sandbox.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{self.line.port}"
        return config

    def register(self, name=None, kubeconfig=None, **labels):
        """Labels that an earlier call set go away."""
        name = name or self.name
        text = kubeconfig if isinstance(kubeconfig, str) else yaml.safe_dump(kubeconfig or self.kubeconfig())
        metadata = {"name": name, "namespace": SYSTEM_NAMESPACE, "labels": {CLUSTER: name, **labels}}
        self.hub.apply({"kind": "Secret", "metadata": metadata, "stringData": {"value": text}})
        return self

    def unregister(self, name=None):
        self.hub.delete("Secret", name or self.name, SYSTEM_NAMESPACE)

    def bundle(self, name):
        return Bundle(self.api, None, name)

    def greeting(self, name):
        found = self.api.get("ConfigMap", "settings", name)
        return found and found["data"]["greeting"]

    def installation(self, name):
        """It stays the same until the bundle is uninstalled."""
        body = self.bundle(name).body()
        assert body and "deletionTimestamp" not in body["metadata"], f"{name} is gone from {self.name}"
        return body["metadata"]["uid"], self.api.uid("ConfigMap", "settings", name)


class Set:
    """A BundleSet under test. Its first bundle has its name, and each bundle a namespace of its own name."""

    def __init__(self, api, web, name=None):
        self.api, self.web, self.name = api, web, name or named()
        self.spec = {"clusterSelector": {"matchLabels": {"tier": "edge"}}}

    def entry(self, chart=FRAGILE, values=None, name=None, overrides=None, from_cluster=None, **spec):
        bundle = Bundle(None, self.web, name or self.name)
        bundle.define(None if "source" in spec else chart, values, createNamespace=True, **spec)
        entry = {"name": bundle.name, "spec": bundle.spec, "overrides": overrides, "valuesFromCluster": from_cluster}
        return {key: value for key, value in entry.items() if value}

    def manifest(self, *bundles, stages=None, on_unreachable=None, **spec):
        self.spec |= spec | ({"bundles": list(bundles)} if bundles else {})
        rollout = {"stages": stages, "onUnreachable": on_unreachable}
        self.spec["rollout"] = self.spec.get("rollout", {}) | {key: it for key, it in rollout.items() if it is not None}
        head = {"apiVersion": "core.rukpak.io/v1alpha2", "kind": "BundleSet"}
        return head | {"metadata": {"name": self.name}, "spec": self.spec}

    def apply(self, *bundles, **spec):
        self.api.apply(self.manifest(*bundles, **spec))
        return self

    def greet(self, greeting, **values):
        return self.apply(self.entry(values={"greeting": greeting, **values}))

    def body(self):
        return self.api.get("BundleSet", self.name)

    def status(self):
        return self.body().get("status", {})

    def states(self):
        return {cluster["name"]: cluster["state"] for cluster in self.status().get("clusters", [])}

    def wait(self, reason="Ready", saying=(), timeout=60, **states):
        """Wait for a status of the current generation, and return it. `states` are those of clusters."""

        def check():
            body = self.body()
            assert body, f"{self.name} is gone"
            status = body.get("status", {})
            ready = next((row for row in status.get("conditions", []) if row["type"] == "Ready"), {})
            found = {cluster["name"]: cluster["state"] for cluster in status.get("clusters", [])}
            assert (
                ready.get("observedGeneration") == body["metadata"]["generation"]
                and reason in (None, ready["reason"])
                and all(text in ready["message"] for text in ([saying] if isinstance(saying, str) else saying))
                and all(found.get(name) == state for name, state in states.items())
            ), f"wanted {reason} {saying} {states}, found:\n{describe(body)}\n{status.get('clusters')}"
            return status

        return eventually(check, timeout)

    def delete(self):
        self.api.delete("BundleSet", self.name)
        return self

    def gone(self):
        def check():
            assert (body := self.body()) is None, describe(body)
            return True

        eventually(check)

    def events(self):
        found = self.api.list("Event", "default", fieldSelector=f"involvedObject.name={self.name}")
        return [(event["reason"], event["message"]) for event in found]


def stage(name, **settings):
    """It has the clusters whose label `stage` is its name."""
    return {"name": name, "clusterSelector": {"matchLabels": {"stage": name}}, **settings}
