"""The settings of kubernetes-sigs/dra-driver-cpu as values of our chart. No I/O."""

from dataclasses import dataclass, field
from typing import Any

from provisioner.api.names import Object
from provisioner.cli.bundle.changes import upstream_flags

# They decide what a claim means. These are upstream's defaults; ours is `auto`.
DEVICE_SETTINGS = {"cpuDeviceMode": "grouped", "groupBy": "numanode", "reservedCPUs": ""}
SECTIONS = ("driverConfig", "args")  # The values that become its file and its flags.
_FLAGS = {"cpu-device-mode": "cpuDeviceMode", "group-by": "groupBy", "reserved-cpus": "reservedCPUs"}
_FLAGS |= {"v": "logLevel", "bind-address": "bindAddress", "kubelet-root-dir": "kubeletRootDir"}
_FLAGS |= {"expose-pcie-roots": "exposePCIeRoots"}
_SAME_IN_THE_POD = ("nodeSelector", "tolerations", "affinity", "priorityClassName", "imagePullSecrets")
_ONLY_THEIRS: Object = {  # With their defaults.
    "nameOverride": "",
    "rbac": {"create": True},
    "serviceAccount": {"annotations": {}},
    "healthzPath": "/healthz",
    "extraVolumes": [],
    "extraVolumeMounts": [],
}
_THEIR_LABELS = ("app", "tier", "k8s-app", "build", "helm.sh/chart")
_THEIR_RESOURCES = {"requests": {"cpu": "100m", "memory": "50Mi"}}
_THEIR_RUNTIME_SETUP = "enable-nri-and-cdi"
_MOST_VERBOSE_INFO = 4  # Their default.


@dataclass
class Translation:
    values: Object = field(default_factory=dict)
    untranslated: list[str] = field(default_factory=list)
    unknown: dict[str, str] = field(default_factory=dict)  # Why a device setting could not be read, by its key.

    def take(self, key: str, value: Any, where: str) -> None:
        """`key` is the name that upstream's chart has for the setting."""
        if value in ("", None) or key == "exposePCIeRoots":  # We always publish the roots that we can.
            return
        if key in DEVICE_SETTINGS or key == "kubeletRootDir":
            self.values[key] = str(value)
        elif key == "logLevel" and str(value).isdigit():
            self.values[key] = "debug" if int(value) > _MOST_VERBOSE_INFO else "info"
        elif key == "bindAddress" and (port := str(value).rpartition(":")[2]).isdigit() and int(port):
            self.values["healthzPort"] = int(port)
        else:
            self.untranslated.append(f"{where}: our driver has no such setting")


def config_place(live: Object) -> tuple[str, str] | None:
    """The ConfigMap and the key of the file that `--config` names."""
    container = _container(live)
    path = upstream_flags.read(container).given.get("config") or ""
    sources = {
        volume["name"]: volume.get("configMap") for volume in live["spec"]["template"]["spec"].get("volumes", [])
    }
    for mount in container.get("volumeMounts", []):
        folder = mount["mountPath"].rstrip("/")
        if (source := sources.get(mount["name"])) and (path == folder or path.startswith(f"{folder}/")):
            file = (mount.get("subPath", "") + path.removeprefix(folder)).lstrip("/")
            return source["name"], next((item["key"] for item in source.get("items", []) if item["path"] == file), file)
    return None


def from_daemon_set(live: Object, config: Object | None = None) -> Translation:
    """What runs counts, and not the file or the values that it once came from. `config` is that of `--config`."""
    container, result = _container(live), Translation()
    _take_settings(result, upstream_flags.read(container), config)
    _take_pod(result, live["spec"]["template"], container)
    return result


def from_values(given: Object, live: Object) -> Translation:
    """Values that may still be those that were written for upstream's chart, which made `live`. Ours pass unchanged."""
    result = Translation()
    for section in SECTIONS:
        for key, value in given[section].items() if isinstance(given.get(section), dict) else ():
            result.take(key, value, f"{section}.{key}")
    for key, value in given.items():
        if key == "logLevel" and isinstance(value, int):
            result.take(key, value, key)
        elif key in _ONLY_THEIRS:
            if value and value != _ONLY_THEIRS[key]:
                result.untranslated.append(f"{key}: our chart has no such value")
        elif key == "fullnameOverride" and value == live["metadata"]["name"]:
            result.untranslated.append(f"{key}: the old and the new DaemonSet need different names")
        elif key == "image" and isinstance(value, dict) and _is_their_image(value, _container(live)["image"]):
            result.untranslated.append(f"{key}: it is upstream's, and ours is used instead")
        elif key not in SECTIONS and (key, value) != ("fullnameOverride", ""):
            result.values[key] = value
    return result


def _container(live: Object) -> Object:
    container = upstream_flags.container_of(live)
    assert container
    return container


def _take_settings(result: Translation, flags: upstream_flags.Flags, config: Object | None) -> None:
    """A flag wins over the file, and the file over the default."""
    settings = {key: (value, key) for key, value in DEVICE_SETTINGS.items()}
    settings |= {key: (value, f"{key} in --config") for key, value in (config or {}).items() if key != "apiVersion"}
    if config is None and flags.given.get("config", "") != "":
        result.unknown = dict.fromkeys(DEVICE_SETTINGS, "the file of --config is in no ConfigMap that can be read")
    for flag, value in flags.given.items():
        key = _FLAGS.get(flag, flag)
        result.unknown.pop(key, None)
        if value is None and key in DEVICE_SETTINGS:
            result.unknown[key] = f"--{flag} comes from a variable"
        elif value is None and flag != "config":
            result.untranslated.append(f"--{flag}: it comes from a variable")
        elif value is not None and flag != "config":
            settings[key] = (value, f"--{flag}")
    if not flags.is_complete:
        result.unknown = dict.fromkeys(DEVICE_SETTINGS, "some flags come from a variable")
    for key, (setting, where) in settings.items():
        if key not in result.unknown:
            result.take(key, setting, where)


def _take_pod(result: Translation, template: Object, container: Object) -> None:
    pod, metadata = template["spec"], template["metadata"]
    labels = {key: text for key, text in metadata.get("labels", {}).items() if not _is_their_label(key)}
    annotations = {key: text for key, text in metadata.get("annotations", {}).items() if not _is_generated(key)}
    carried = {key: pod.get(key) for key in _SAME_IN_THE_POD} | {"podLabels": labels, "podAnnotations": annotations}
    for key, holder in (("podSecurityContext", pod), ("securityContext", container)):
        options = holder.get("securityContext", {}).get("seLinuxOptions")
        carried[key] = options and {"seLinuxOptions": options}
    result.values |= {key: value for key, value in carried.items() if value}
    for path in (volume.get("hostPath", {}).get("path", "").rstrip("/") for volume in pod.get("volumes", [])):
        if path.endswith("/plugins_registry") and path != "/var/lib/kubelet/plugins_registry":
            result.values["kubeletRootDir"] = path.removesuffix("/plugins_registry")
    if (container.get("resources") or _THEIR_RESOURCES) != _THEIR_RESOURCES:
        result.untranslated.append("resources: our plugin needs more memory; set them anew if you want your own")
    if container.get("securityContext", {}).get("privileged"):
        result.untranslated.append("privileged: our plugin runs without; set `securityContext` if you need it")
    for other in pod["containers"] + pod.get("initContainers", []):
        if other["name"] == _THEIR_RUNTIME_SETUP:
            result.untranslated.append(f"the container {other['name']}: turn NRI and CDI on yourself on new nodes")
        elif other is not container:
            result.untranslated.append(f"the container {other['name']}: our chart has no place for it")


def _is_their_image(value: Object, running: str) -> bool:
    if repository := value.get("repository"):
        return "dra-driver-cpu/dra-driver-cpu" in str(repository) or running.startswith(f"{repository}:")
    return running.endswith(f":{value.get('tag')}")


def _is_their_label(key: str) -> bool:
    return key in _THEIR_LABELS or key.startswith("app.kubernetes.io/")


def _is_generated(annotation: str) -> bool:
    return "kubernetes.io/" in annotation or annotation.startswith("checksum/")
