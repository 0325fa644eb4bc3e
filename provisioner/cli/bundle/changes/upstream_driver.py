"""What `migrate` does first if the old install is kubernetes-sigs/dra-driver-cpu, and the bundle is our CPU driver."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from provisioner.api import manifests, ownership
from provisioner.api.errors import ProvisionerError
from provisioner.api.lost_values import lost_keys
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME, Object
from provisioner.api.redaction import Redactor
from provisioner.api.spec import Bundle, Spec
from provisioner.api.values import inline_layers
from provisioner.cli.bundle.changes import kept_values, live_release, upstream_values
from provisioner.cli.bundle.renderer import Renderer
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.discovery import Discovery
from provisioner.helm.records import Records

_CLASS = Ref("resource.k8s.io/v1", "DeviceClass", "", "dra.cpu")


@dataclass(frozen=True)
class Prepared:
    manifest: Object
    old_objects: list[Object]
    translated: list[str]  # The keys of the values that came from the old install.
    untranslated: list[str]
    overridden: list[str]


async def prepare(renderer: Renderer, manifest: Object, bundle: Bundle, old: list[Object] | None) -> Prepared | None:
    """None for any other migration."""
    cluster, spec, theirs = renderer.cluster, dict(manifest["spec"]), upstream_values.Translation()
    namespace, name = bundle.spec.install_namespace, bundle.release_name
    values: Object = {}
    if is_release := old is None:
        namespace, name = await _release_of_the_class(cluster) or (namespace, name)
        old, values = await _release(cluster, namespace, name)
    daemon_set = await _their_daemon_set(cluster, old or [], namespace)
    if not (daemon_set and await _is_our_driver(renderer, bundle)):
        return None
    old_name = daemon_set["metadata"]["name"]
    running = upstream_values.from_daemon_set(daemon_set)
    if is_release:  # One release goes on, since its DeviceClass must never be away.
        spec |= {"installNamespace": namespace, "adopt": {**spec["adopt"], "dropValues": True}}
        spec |= {"releaseName": name} if name != bundle.name else {}
        theirs = upstream_values.from_values(values, old_name)
        running.values |= {
            key: value
            for key, value in theirs.values.items()
            if key in ("cpuDeviceMode", "groupBy", "reservedCPUs") and "driverConfig" in values
        }
    given = (spec.get("config") or {}).get("values", bundle.spec.config.values)
    own = upstream_values.from_values(live_release.merged(inline_layers(given)), old_name)
    if old_name == name:
        running.values["fullnameOverride"] = f"{name}-plugin"
    merged = live_release.merged(inline_layers(running.values) + inline_layers(own.values))
    return Prepared(
        kept_values.with_values({**manifest, "spec": spec}, merged),
        old or [],
        lost_keys(kept_values.unset(running.values, own.values), {}),
        list(dict.fromkeys(running.untranslated + theirs.untranslated + own.untranslated)),
        lost_keys(kept_values.overridden(running.values, own.values), {}),
    )


async def _release_of_the_class(cluster: Cluster) -> tuple[str, str] | None:
    """Its namespace and its name, which need not be the bundle's."""
    with suppress(ApiError):  # Any other chart's migration must not need this right.
        resource = await Discovery(cluster).in_any_version(_CLASS)
        metadata = ((await cluster.get(resource.path(name=_CLASS.name)) if resource else None) or {}).get(
            "metadata", {}
        )
        marks = metadata.get("annotations", {})
        if ownership.RELEASE_NAME in marks and OWNER_NAME not in metadata.get("labels", {}):
            return marks.get(ownership.RELEASE_NAMESPACE, ""), marks[ownership.RELEASE_NAME]
    return None


async def _release(cluster: Cluster, namespace: str, name: str) -> tuple[list[Object], Object]:
    with suppress(ApiError):
        if by_hand := await live_release.read(cluster, namespace, await Records(cluster, namespace, name).release()):
            return [
                body for document in manifests.split(by_hand.record.manifest) for body in document.bodies()
            ], by_hand.values
    return [], {}


async def _their_daemon_set(cluster: Cluster, old: Sequence[Object], namespace: str) -> Object | None:
    for ref in (ref for ref in map(Ref.of, old) if (ref.group, ref.kind) == ("apps", "DaemonSet")):
        live = await cluster.get(f"/apis/apps/v1/namespaces/{ref.namespace or namespace}/daemonsets/{ref.name}")
        if live and upstream_values.container_of(live):
            return live
    return None


async def _is_our_driver(renderer: Renderer, bundle: Bundle) -> bool:
    """The bundle may as well have upstream's own chart. Its values may be ones that ours refuses."""
    bare = Spec.model_validate(
        {key: value for key, value in bundle.body["spec"].items() if key not in ("config", "patches")}
    )
    with suppress(ProvisionerError):
        output = (await renderer.render(bundle.name, bare, Redactor(), upgrade=False)).output
        return any("[cpu-driver, plugin]" in document.text for document in output.documents)
    return False
