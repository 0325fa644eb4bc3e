"""Configures NodeNetworks by cordoning its node and evicting the pods there. It evicts only in its own namespace."""

import json
import os
import ssl
import time
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
NAMESPACE, NODE = (ACCOUNT / "namespace").read_text(), os.environ["NODE_NAME"]
NETWORKS = f"/apis/example.com/v1/namespaces/{NAMESPACE}/nodenetworks"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
TLS = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")


def call(method: str, path: str, body: object = None) -> Any:
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"}
    headers["Content-Type"] = "application/merge-patch+json" if method == "PATCH" else "application/json"
    url = f"https://{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}{path}"
    data = None if body is None else json.dumps(body).encode()
    with urlopen(Request(url, data, headers, method=method), context=TLS, timeout=10) as response:
        return json.load(response)


def drain() -> str:
    """One round of evictions. Returns the state to report."""
    call("PATCH", f"/api/v1/nodes/{NODE}", {"spec": {"unschedulable": True}})
    pods = call("GET", f"{PODS}?labelSelector=app!=network-operator&fieldSelector=spec.nodeName={NODE}")["items"]
    for name in (each["metadata"]["name"] for each in pods):
        try:
            call(
                "POST",
                f"{PODS}/{name}/eviction",
                {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}},
            )
        except HTTPError as error:
            return f"Blocked: {name}: {json.load(error)['message']}"
    return "Draining" if pods else "Configured"


def reconcile(network: dict[str, Any]) -> None:
    metadata, status = network["metadata"], network.get("status", {})
    path = f"{NETWORKS}/{metadata['name']}"
    if "deletionTimestamp" in metadata:  # This is why the operator must outlive its networks.
        call("PATCH", f"/api/v1/nodes/{NODE}", {"spec": {"unschedulable": None}})
        call("PATCH", path, {"metadata": {"finalizers": None}})
        return
    if status.get("observedGeneration") != metadata["generation"]:
        call("PATCH", path, {"metadata": {"finalizers": ["example.com/unconfigure"]}})
        time.sleep(2)  # Like the real one, it says nothing at first.
        state = "Draining"
    elif status["state"] == "Configured":
        return
    elif (state := drain()) == "Configured":
        call("PATCH", f"/api/v1/nodes/{NODE}", {"spec": {"unschedulable": None}})
    call("PATCH", f"{path}/status", {"status": {"observedGeneration": metadata["generation"], "state": state}})


while True:
    try:
        for each in call("GET", NETWORKS)["items"]:
            reconcile(each)
    except OSError as error:
        print(error, flush=True)
    time.sleep(1)
