"""The driver's BundleDeployment on a sandbox with a node."""

from tests.support.bundles import Bundle
from tests.support.pods import DRIVER_SOURCE, plugin_pods
from tests.support.waiting import eventually


class Driver(Bundle):
    def __init__(self, api):
        super().__init__(api, None, "dra-driver-cpu", "kube-system")

    def configure(self, ready=True, **values):
        self.apply(source=DRIVER_SOURCE, values={"groupBy": "machine", **values})
        self.wait("Ready" if ready else "Installed", timeout=120)
        return self

    def pod(self):
        def only():
            pods = plugin_pods(self.api)
            return len(pods) == 1 and "deletionTimestamp" not in (pods[0].body() or {}).get("metadata", {}) and pods[0]

        return eventually(only)

    def restart(self, ready=True):
        self.pod().delete()
        if ready:
            eventually(self.is_ready)

    def is_ready(self):
        return any(each["ready"] for each in self.pod().body()["status"].get("containerStatuses", []))

    def get_text(self, path):
        return self.api.request(
            "GET", self.api.path("Pod", f"{self.pod().name}:8080", "kube-system") + f"/proxy{path}"
        ).text

    def devices(self):
        return [device["name"] for each in self.api.list("ResourceSlice") for device in each["spec"]["devices"]]
