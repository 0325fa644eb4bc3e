"""The settings of kubernetes-sigs/dra-driver-cpu as values of our chart. No I/O."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from provisioner.api.names import Object

# Upstream's defaults. Ours is `auto`, under which the same claim could mean something else.
_DEFAULTS = {"cpuDeviceMode": "grouped", "groupBy": "numanode"}
_FLAGS = {"cpu-device-mode": "cpuDeviceMode", "group-by": "groupBy", "reserved-cpus": "reservedCPUs"}
_FLAGS |= {"v": "logLevel", "bind-address": "bindAddress", "kubelet-root-dir": "kubeletRootDir"}
_FLAGS |= {"expose-pcie-roots": "exposePCIeRoots"}
_SWITCHES = ("expose-pcie-roots", "logtostderr", "alsologtostderr")
_SAME_IN_THE_POD = ("nodeSelector", "tolerations", "affinity", "priorityClassName", "imagePullSecrets")
_ONLY_THEIRS = ("nameOverride", "rbac", "serviceAccount", "healthzPath", "extraVolumes", "extraVolumeMounts")
_THEIR_LABELS = ("app", "tier", "k8s-app", "helm.sh/chart")
_MOST_VERBOSE_INFO = 4  # Their default.


@dataclass
class Translation:
    values: Object = field(default_factory=dict)
    untranslated: list[str] = field(default_factory=list)

    def take(self, key: str, value: Any, where: str) -> None:
        """`key` is the name that upstream's chart has for the setting."""
        if key in ("cpuDeviceMode", "groupBy", "reservedCPUs", "kubeletRootDir"):
            self.values |= {key: str(value)} if value not in ("", None) else {}
        elif key == "logLevel" and str(value).isdigit():
            self.values[key] = "debug" if int(value) > _MOST_VERBOSE_INFO else "info"
        elif key == "bindAddress" and (port := str(value).rpartition(":")[2]).isdigit():
            self.values["healthzPort"] = int(port)
        elif key != "exposePCIeRoots" and value not in ("", None):  # We always publish those that we can.
            self.untranslated.append(f"{where}: our driver has no such setting")


def container_of(body: Object) -> Object | None:
    """Upstream's, if this is its DaemonSet."""
    containers = body["spec"]["template"]["spec"]["containers"] if body.get("kind") == "DaemonSet" else []
    return next((found for found in containers if any(word.endswith("/dracpu") for word in _words(found))), None)


def from_daemon_set(live: Object) -> Translation:
    """What runs counts, and not the file or the values that it once came from."""
    template, container, result = live["spec"]["template"], container_of(live), Translation(dict(_DEFAULTS))
    assert container
    pod, metadata = template["spec"], template["metadata"]
    for flag, value in _flags(_words(container)):
        if "$" in value:
            result.untranslated.append(f"--{flag}: it comes from a variable; set the value yourself")
        elif flag == "config":
            result.untranslated.append(
                "--config: that file is not read; check the mode, the grouping and the reserved CPUs"
            )
        else:
            result.take(_FLAGS.get(flag, flag), value, f"--{flag}")
    labels = {key: text for key, text in metadata.get("labels", {}).items() if not _is_their_label(key)}
    annotations = {key: text for key, text in metadata.get("annotations", {}).items() if "kubernetes.io/" not in key}
    carried = {key: pod.get(key) for key in _SAME_IN_THE_POD} | {"podLabels": labels, "podAnnotations": annotations}
    for key, holder in (("podSecurityContext", pod), ("securityContext", container)):
        options = holder.get("securityContext", {}).get("seLinuxOptions")
        carried[key] = options and {"seLinuxOptions": options}
    result.values |= {key: value for key, value in carried.items() if value}
    for path in (volume.get("hostPath", {}).get("path", "").rstrip("/") for volume in pod.get("volumes", [])):
        if path.endswith("/plugins_registry") and path != "/var/lib/kubelet/plugins_registry":
            result.values["kubeletRootDir"] = path.removesuffix("/plugins_registry")
    if container.get("resources", {}).get("limits"):
        result.untranslated.append("resources.limits: our plugin needs more memory; set `resources` if you want limits")
    others = [other["name"] for other in pod["containers"] + pod.get("initContainers", []) if other is not container]
    result.untranslated += [f"the container {name}: our chart has no place for it" for name in others]
    return result


def from_values(given: Object, old_name: str) -> Translation:
    """A spec's values, which may still be those that were written for upstream's chart. Ours pass unchanged."""
    result = Translation()
    for section in ("args", "driverConfig"):
        for key, value in given[section].items() if isinstance(given.get(section), dict) else ():
            result.take(key, value, f"{section}.{key}")
    for key, value in given.items():
        if key == "logLevel" and isinstance(value, int):
            result.take(key, value, key)
        elif key in _ONLY_THEIRS:
            result.untranslated += [f"{key}: our chart has no such value"] if _is_set(key, value) else []
        elif key == "fullnameOverride" and value == old_name:
            result.untranslated.append(f"{key}: the old and the new DaemonSet need different names")
        elif key == "image" and "dra-driver-cpu/dra-driver-cpu" in str(value):
            result.untranslated.append(f"{key}: it is upstream's, and ours is used instead")
        elif key not in ("args", "driverConfig"):
            result.values[key] = value
    return result


def _is_set(key: str, value: Any) -> bool:
    return bool(value) and value != {
        "rbac": {"create": True},
        "serviceAccount": {"annotations": {}},
        "healthzPath": "/healthz",
    }.get(key)


def _is_their_label(key: str) -> bool:
    return key in _THEIR_LABELS or key.startswith("app.kubernetes.io/")


def _words(container: Object) -> list[str]:
    """Also those inside a script, as in `sh -c "exec /dracpu --v=4"`."""
    words: list[str] = container.get("command", []) + container.get("args", [])
    try:
        return [part for word in words for part in (shlex.split(word) if "/dracpu " in word else [word])]
    except ValueError:
        return words


def _flags(words: list[str]) -> Iterator[tuple[str, str]]:
    """As Go reads them: with one dash or two, and the value after `=` or as the next word."""
    rest = iter(words[next(index for index, word in enumerate(words) if word.endswith("/dracpu")) + 1 :])
    for word in rest:
        flag, has_value, value = word.lstrip("-").partition("=")
        yield flag, value if has_value else "true" if flag in _SWITCHES else next(rest, "")
