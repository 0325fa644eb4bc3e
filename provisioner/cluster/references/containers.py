"""References within one pod template: ports that probes name, and files that are mounted by subPath."""

from collections.abc import AsyncIterator, Iterator

from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cluster.references import fields, kinds, spelling
from provisioner.cluster.references.concern import Concern
from provisioner.cluster.references.fields import Field
from provisioner.cluster.references.kinds import Kind
from provisioner.cluster.references.look import Look
from provisioner.cluster.references.names import NameCheck
from provisioner.cluster.references.pods import CONTAINERS

_PORTS = ("livenessProbe|readinessProbe|startupProbe.httpGet|tcpSocket.port", "lifecycle.*.httpGet.port")


def pod_spec(look: Look) -> Field:
    return next(fields.find(look.body, f"{kinds.POD_TEMPLATES[Kind.of(look.ref)]}spec"))


async def named_ports(look: Look) -> AsyncIterator[Concern]:
    """The kubelet looks for the name in that container alone."""
    spec = pod_spec(look)
    for container in fields.find(spec.value, CONTAINERS, spec.path):
        known = [name.value for name in fields.find(container.value, "ports[].name")]
        reported = set(known)
        for port in (port for pattern in _PORTS for port in fields.find(container.value, pattern, container.path)):
            if isinstance(port.value, str) and port.value not in reported:
                reported.add(port.value)
                claim = f"{port.path} {port.value} is no named port of the container {container.value['name']}"
                yield Concern(claim, spelling.choices(port.value, known, "it"))


async def sub_paths(look: Look) -> AsyncIterator[Concern]:
    """For a key that is not there, the kubelet mounts an empty folder and says nothing."""
    check, spec = NameCheck(look), pod_spec(look)
    for mount, kind, name, source in mounted_files(spec):
        if not (source.get("optional") or source.get("items")):
            resource, claim = await look.served(kind), f"{mount.path} names a file of {kind.name} {name}"
            ref = Ref(resource.api_version, kind.name, look.ref.namespace, name)
            async for concern in check.keys(resource, ref, [mount.value], claim):
                yield concern


def mounted_files(spec: Field) -> Iterator[tuple[Field, Kind, str, Object]]:
    """Each subPath of a ConfigMap or a Secret, with that object's kind and name, and the volume's source."""
    volumes = {volume["name"]: volume for volume in spec.value.get("volumes") or ()}
    for mount in fields.find(spec.value, f"{CONTAINERS}.volumeMounts[].subPath", spec.path):
        volume = volumes.get(mount.holder["name"], {})
        for kind, pattern in ((kinds.CONFIG_MAP, "configMap.name"), (kinds.SECRET, "secret.secretName")):
            for name in fields.find(volume, pattern) if mount.value.strip("./") == mount.value else ():
                yield mount, kind, name.value, name.holder
