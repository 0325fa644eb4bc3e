"""What `migrate` does first if the old install is kubernetes-sigs/dra-driver-cpu, and the bundle is our CPU driver."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from provisioner.api import kubeyaml, manifests, ownership
from provisioner.api.errors import ProvisionerError
from provisioner.api.lost_values import lost_keys
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME, Object
from provisioner.api.redaction import Redactor
from provisioner.api.spec import Bundle, Spec
from provisioner.api.values import inline_layers
from provisioner.cli.bundle.changes import kept_values, live_release, upstream_flags, upstream_values
from provisioner.cli.bundle.renderer import Renderer
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.discovery import Discovery
from provisioner.formats.mappings import merged
from provisioner.helm.records import Records
from provisioner.sources import values

_CLASS = Ref("resource.k8s.io/v1", "DeviceClass", "", "dra.cpu")


@dataclass(frozen=True)
class Prepared:
    manifest: Object
    old_objects: list[Object]
    translated: list[str]  # The keys of the values that came from the old install.
    untranslated: list[str]
    overridden: list[str]
    disruption: list[str]


async def prepare(renderer: Renderer, manifest: Object, bundle: Bundle, old: list[Object] | None) -> Prepared | None:
    """None for any other migration."""
    cluster, spec, disruption = renderer.cluster, dict(manifest["spec"]), []
    namespace, name = bundle.spec.install_namespace, bundle.release_name
    release_values: Object = {}
    if is_release := old is None:
        namespace, name = await _release_of_the_class(cluster) or (namespace, name)
        old, release_values = await _release(cluster, namespace, name)
    daemon_set = await _their_daemon_set(cluster, old or [], namespace)
    if not (daemon_set and await _is_our_driver(renderer, bundle)):
        return None
    if is_release:  # One release goes on, since its DeviceClass must never be away.
        old = [daemon_set]  # The adoption itself retires the rest of the release.
        spec |= {"installNamespace": namespace, "adopt": {**spec["adopt"], "dropValues": True}}
        if (namespace, name) != (bundle.spec.install_namespace, bundle.release_name):
            spec["releaseName"] = name
            disruption.append(f'The release stays "{name}" in {namespace}, so the spec now names that one')
    running = upstream_values.from_daemon_set(daemon_set, await _config(cluster, daemon_set))
    if daemon_set["metadata"]["name"] == name:
        running.values["fullnameOverride"] = f"{name}-plugin"
    given = kept_values.inline(manifest, bundle)
    own = upstream_values.from_values(merged(inline_layers(given)), daemon_set)
    config = bundle.spec.config.model_copy(update={"values": kubeyaml.dump(own.values)})
    layers = (await values.collect(config, renderer.fetcher.context, values.Home(namespace, cluster))).layers
    wanted = merged(layers)
    _require_known(running, wanted, daemon_set)
    kept, changed = kept_values.unset(running.values, wanted), kept_values.overridden(running.values, wanted)
    not_in_the_pod = {key: value for key, value in release_values.items() if key not in upstream_values.SECTIONS}
    theirs = upstream_values.from_values(not_in_the_pod, daemon_set)
    return Prepared(
        kept_values.with_values({**manifest, "spec": spec}, merged(inline_layers(kept) + inline_layers(own.values))),
        old or [],
        lost_keys(kept, {}),
        list(dict.fromkeys(running.untranslated + theirs.untranslated + own.untranslated)),
        lost_keys(changed, {}),
        disruption + _changes_of_devices(running, wanted),
    )


def _require_known(running: upstream_values.Translation, wanted: Object, daemon_set: Object) -> None:
    """A guess could change what the claims mean, or give out a reserved CPU."""
    if missing := {key: why for key, why in running.unknown.items() if key not in wanted}:
        raise ProvisionerError(
            f"In {Ref.of(daemon_set)}, {' and '.join(dict.fromkeys(missing.values()))}. "
            f"Set {', '.join(missing)} in spec.config.values to what the old driver runs with, and migrate again."
        )


def _changes_of_devices(running: upstream_values.Translation, wanted: Object) -> list[str]:
    before = upstream_values.DEVICE_SETTINGS | running.values
    is_grouped = wanted.get("cpuDeviceMode", before["cpuDeviceMode"]) != "individual"
    return [
        f"The spec changes {key}, so each node's devices change once it has no claims; remove {key} to keep them"
        for key in upstream_values.DEVICE_SETTINGS
        if key in wanted.keys() - running.unknown.keys() and str(wanted[key]) != before[key]
        if is_grouped or key != "groupBy"
    ]


async def _config(cluster: Cluster, daemon_set: Object) -> Object | None:
    """What the file of `--config` holds, if that can be known."""
    if place := upstream_values.config_place(daemon_set):
        name, key = place
        with suppress(ApiError, KeyError, ValueError):
            found = await cluster.get(f"/api/v1/namespaces/{daemon_set['metadata']['namespace']}/configmaps/{name}")
            [config] = kubeyaml.load_all((found or {})["data"][key].encode())
            return config if isinstance(config, dict) else None
    return None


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
        with suppress(ApiError):  # If it is part of this migration, the survey reports that.
            live = await cluster.get(f"/apis/apps/v1/namespaces/{ref.namespace or namespace}/daemonsets/{ref.name}")
            if live and upstream_flags.container_of(live):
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
