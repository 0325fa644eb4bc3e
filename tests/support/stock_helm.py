"""Stock Helm as the oracle: it gets the same chart as a bundle, in a twin namespace, and the results are compared."""

import base64
import gzip
import json
import subprocess

from provisioner import binaries
from provisioner.api.names import OWNER_KIND, OWNER_NAME
from tests.support import charts
from tests.support.bundles import describe
from tests.support.waiting import eventually

NAME = "RELEASE"  # In a chart and in a result, this stands for the name of the release and of its namespace.
_KINDS = [("v1", "ConfigMap"), ("v1", "Secret"), ("apps/v1", "Deployment")]
_SERVER_MADE = ("uid", "resourceVersion", "creationTimestamp", "generation", "managedFields")
_SERVER_SIDE = {"Auto": "auto", "Always": "true", "Never": "false"}


class Twins:
    """`ours` is applied as a BundleDeployment. `stock` only lends its name and namespace to Helm."""

    def __init__(self, ours, stock, controller, folder):
        self.ours, self.stock = ours, stock
        self.controller = controller
        self.folder = folder
        self.api = ours.api
        self.kinds = list(_KINDS)
        self.actions = 0

    def deploy(self, files, values="", *, packaged=True, succeeds=True, **spec):
        """Install, or upgrade if that was done, on both sides. Require the same result, and return it."""
        start = self.api.request("GET", self.api.path("ConfigMap"), limit="1").json()["metadata"]["resourceVersion"]
        self.actions += 1
        self._apply(_for(self.ours, files), values, packaged, spec)
        result = self._run_stock(_for(self.stock, files), values, packaged)
        assert (result.returncode == 0) == succeeds, result.stderr
        assert eventually(self._verdict, timeout=120).endswith("Succeeded") == succeeds, describe(self.ours.body())
        if not succeeds:  # We try again, so only the objects can be the same.
            return self.same(self.objects)
        if self.ours.spec.get("helm", {}).get("test"):
            self.helm("test", self.stock.name).check_returncode()
            self.ours.wait("Ready")
        return {
            "objects": self.same(self.objects),
            "writers": self.same(self._writers),
            "hook order": self.same(lambda side: self._hook_order(side, start)),
            "revisions": self.same(lambda side: sorted(side.revisions().items())),
            **self.same(self._record),
        }

    def same(self, observe):
        ours, stock = (
            json.loads(json.dumps(observe(side)).replace(side.name, NAME)) for side in (self.ours, self.stock)
        )
        differences = list(_differences(ours, stock, ""))
        assert not differences, f"{len(differences)} differences from stock Helm:\n" + "\n".join(differences[:20])
        return stock

    def helm(self, *arguments):
        flags = [f"--kubeconfig={self.api.sandbox.kubeconfig}", f"--namespace={self.stock.namespace}"]
        command = [binaries.helm(self.controller.helm_version), *map(str, arguments), *flags]
        return subprocess.run(command, capture_output=True, text=True, env={"HOME": str(self.folder)})

    def live(self, side):
        for api_version, kind in self.kinds:
            for body in self.api.list(kind, side.namespace, api_version.replace(NAME, side.name)):
                if body["metadata"]["name"] != "kube-root-ca.crt" and body.get("type") != "helm.sh/release.v1":
                    yield {"apiVersion": api_version.replace(NAME, side.name), "kind": kind, **body}

    def objects(self, side):
        found = {}
        for body in self.live(side):
            found.setdefault(_label(body), []).append(_comparable(body))
        return {label: sorted(bodies, key=lambda body: str(body.get("data"))) for label, bodies in found.items()}

    def repairs(self):
        return [event["message"] for event in self.ours.events() if event["reason"].startswith(("Drift", "Repair"))]

    def _apply(self, files, values, packaged, spec):
        if packaged:
            self.ours.apply(files, values, **spec)
        else:
            self.ours.apply(None, values, source=self._config_maps(files), **spec)

    def _config_maps(self, files):
        folders, sources = {}, []
        for path, content in files.items():
            folder, _, key = f"app/{path}".rpartition("/")
            folders.setdefault(folder, {})[key] = base64.b64encode(content).decode()
        for number, (folder, data) in enumerate(folders.items()):
            metadata = {"name": f"{self.ours.name}-{self.actions}-{number}", "namespace": "rukpak-system"}
            self.api.apply({"kind": "ConfigMap", "metadata": metadata, "binaryData": data})
            sources.append({"configMap": {"name": metadata["name"]}, "path": folder})
        return {"type": "configMaps", "configMaps": sources}

    def _run_stock(self, files, values, packaged):
        folder = self.folder / str(self.actions)
        given = {"app": charts.tgz(files)} if packaged else {f"app/{path}": data for path, data in files.items()}
        charts.write({**given, "values.yaml": values}, folder)
        verb = "upgrade" if self.stock.revisions() else "install"
        return self.helm(verb, self.stock.name, folder / "app", "--values", folder / "values.yaml", *self._flags(verb))

    def _flags(self, verb):
        """The flags that the bundle's fields stand for."""
        options, is_upgrade = self.ours.spec.get("helm", {}), verb == "upgrade"
        server_side = _SERVER_SIDE[options.get("serverSide", "Auto")]
        flags = {
            "--wait": options.get("wait"),
            "--wait-for-jobs": options.get("wait"),
            "--no-hooks": options.get("disableHooks"),
            "--create-namespace": self.ours.spec.get("createNamespace") and not is_upgrade,
            "--reset-values": is_upgrade,
            f"--history-max={options.get('historyLimit', 5)}": is_upgrade,
            f"--timeout={self.ours.spec.get('timeout')}": "timeout" in self.ours.spec,
            f"--server-side={server_side}": server_side != "auto" and self.controller.helm_version.startswith("4"),
        }
        return [flag for flag, is_on in flags.items() if is_on]

    def _verdict(self):
        body = self.ours.body()
        conditions = {condition["type"]: condition for condition in body.get("status", {}).get("conditions", [])}
        installed = conditions.get("Installed", {})
        assert installed.get("observedGeneration") == body["metadata"]["generation"], describe(body)
        assert installed["reason"].endswith(("Succeeded", "Failed")), describe(body)
        return installed["reason"]

    def _writers(self, side):
        """Who owns each object's fields, which tells server-side apply from the other kind."""
        return {
            _label(body): sorted(
                f"{entry['manager']} {entry['operation']}"
                for entry in body["metadata"].get("managedFields", [])
                if entry["manager"] != "kube-controller-manager"
                and any(key != "f:metadata" for key in entry["fieldsV1"])
            )
            for body in self.live(side)
        }

    def _record(self, side):
        secret = side.get("Secret", f"sh.helm.release.v1.{side.name}.v{max(side.revisions())}")
        record = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
        return {
            "manifest": record.get("manifest", "").split("\n"),
            "notes": record["info"].get("notes", ""),
            "values": record.get("config"),
            "apply method": record.get("apply_method"),
            "hooks": [hook | {"last_run": hook["last_run"].get("phase")} for hook in record.get("hooks") or []],
        }

    def _hook_order(self, side, start):
        """When each ConfigMap that is a hook came and went, and when the one called settings was written."""
        end = {"name": "end", "namespace": side.namespace, "labels": {"action": str(self.actions)}}
        self.api.apply({"kind": "ConfigMap", "metadata": end})
        self.api.delete("ConfigMap", "end", side.namespace)
        order = []
        for event in map(json.loads, filter(None, self.api.watch("ConfigMap", side.namespace, resourceVersion=start))):
            assert event["type"] != "ERROR", event
            metadata = event["object"]["metadata"]
            if metadata["name"] == "end":
                break
            if "helm.sh/hook" in metadata.get("annotations", {}) or metadata["name"] == "settings":
                order.append(f"{event['type']} {metadata.get('generateName') or metadata['name']}")
        return order


def _for(side, files):
    encoded = {path: content.encode() if isinstance(content, str) else content for path, content in files.items()}
    return {path: content.replace(NAME.encode(), side.name.encode()) for path, content in encoded.items()}


def _label(body):
    return f"{body['kind']} {body['metadata'].get('generateName') or body['metadata']['name']}"


def _comparable(body):
    metadata = {key: value for key, value in body["metadata"].items() if key not in _SERVER_MADE}
    metadata["name"] = metadata.get("generateName") or metadata["name"]
    for field, dropped in (
        ("labels", (OWNER_KIND, OWNER_NAME)),
        ("annotations", ("deployment.kubernetes.io/revision",)),
    ):
        metadata[field] = {key: value for key, value in metadata.get(field, {}).items() if key not in dropped}
    return {**body, "metadata": metadata, "status": None}


def _differences(ours, stock, path):
    if isinstance(ours, dict) and isinstance(stock, dict):
        for key in {**stock, **ours}:
            yield from _differences(ours.get(key, ...), stock.get(key, ...), f"{path}/{key}")
    elif isinstance(ours, list) and isinstance(stock, list) and len(ours) == len(stock):
        for position, pair in enumerate(zip(ours, stock, strict=True)):
            yield from _differences(*pair, f"{path}/{position}")
    elif type(ours) is not type(stock) or ours != stock:
        yield f"{path}: ours {ours!r:.300}, stock {stock!r:.300}"
