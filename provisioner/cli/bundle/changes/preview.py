"""One BundleDeployment: dry-run it, render it, and compare that with the deployed revision."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from provisioner.api import crd_safety, manifests
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import API_VERSION, KIND, Object
from provisioner.api.release import Record, Release
from provisioner.api.spec import Bundle
from provisioner.api.text import plural, some_of
from provisioner.cli.bundle.changes import documents, dry_run, live_release
from provisioner.cli.bundle.changes.compare import Change, compare, compare_all
from provisioner.cli.bundle.changes.masking import Secrets, secret_values
from provisioner.cli.bundle.renderer import Renderer
from provisioner.cluster import namespaces
from provisioner.cluster.client import ApiError, Cluster
from provisioner.cluster.discovery import Discovery
from provisioner.cluster.objects import read_data
from provisioner.helm.output import explain
from provisioner.helm.records import Records

_URL = re.compile(r'https?://(?:(?P<login>[^/"]*)@)?[^?"]*(?:\?(?P<query>[^"]*))?', re.IGNORECASE)


@dataclass
class Preview:
    name: str
    changes: list[Change] = field(default_factory=list)  # The BundleDeployment's own comes first.
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        counts = Counter(each.verb for each in self.changes)
        if not counts:
            return "No changes."
        return ", ".join(f"{plural(count, 'object')} {verb}" for verb, count in sorted(counts.items())) + "."

    def as_json(self) -> Object:
        changes = [
            {
                "apiVersion": each.ref.api_version,
                "kind": each.ref.kind,
                "namespace": each.ref.namespace,
                "name": each.ref.name,
                "change": each.verb,
                "diff": "\n".join(each.lines) + "\n",
            }
            for each in self.changes
        ]
        return {"name": self.name, "changes": changes, "notes": self.notes}


async def preview(renderer: Renderer, manifest: Object, live: Object | None) -> Preview:
    """Nothing that it returns or raises holds a known secret."""
    result, secrets = Preview(manifest["metadata"]["name"]), Secrets()
    try:
        stored = await dry_run.apply(renderer.cluster, manifest, live)
        if Bundle(stored).is_ours:
            await _compare_objects(renderer, Bundle(stored), secrets, result)
        else:
            result.notes.append(f"The class {stored['spec']['provisionerClassName']} is not ours, so is not rendered.")
    except ProvisionerError as error:
        _learn_from_specs(secrets, [manifest, live])
        raise ProvisionerError(explain(secrets(str(error)))) from None
    if live is None or _authored(live) != _authored(stored):
        _learn_from_specs(secrets, [stored, live])
        own = compare(Ref(API_VERSION, KIND, "", result.name), live and _shown(live), _shown(stored), secrets)
        result.changes.insert(0, own)
    return result


async def _compare_objects(renderer: Renderer, bundle: Bundle, secrets: Secrets, result: Preview) -> None:
    cluster, spec, namespace = renderer.cluster, bundle.spec, bundle.spec.install_namespace
    release, deployed = await _read_release(cluster, bundle, secrets)
    upgrade = release is not None and release.ever_deployed
    rendered = await renderer.render(bundle.name, spec, secrets, upgrade=upgrade)
    result.notes += map(secrets, rendered.skipped)
    if release and release.matches(rendered.digest):
        return  # The controller would not run Helm, so a template's random text or a `lookup` changes nothing.

    if (by_hand := await live_release.read(cluster, namespace, release)) and (lost := by_hand.refusal(rendered.values)):
        raise ProvisionerError(lost)

    output, discovery = rendered.output, Discovery(cluster)
    old = await _index(discovery, manifests.split(deployed.manifest) if deployed else [], namespace)
    new = await _index(discovery, output.documents, namespace)
    for body in rendered.definitions:
        if not await _live(cluster, discovery, Ref.of(body)):
            new[Ref.of(body)] = body
    for body in [*rendered.definitions, *new.values()]:
        if body["kind"] == "CustomResourceDefinition" and (live := await _live(cluster, discovery, Ref.of(body))):
            result.notes += [f"An unsafe change to {Ref.of(body)}: {each}." for each in crd_safety.problems(live, body)]
    if deployed:
        secrets.learn(
            deployed.guarded_values - {text for each in rendered.values if not each.is_secret for text in each.texts()}
        )
    for ref in {*old, *new}:
        if ref.kind == "Secret" and ref.name:  # Someone may have changed it, and a `lookup` may repeat that.
            data = await read_data(cluster, "Secret", ref.namespace, ref.name) or {}
            secrets.learn(each.decode(errors="replace") for each in data.values())
    result.changes += compare_all(old, new, secrets)

    action = "upgrade" if upgrade else "install"
    hooks = [str(each.ref) for each in output.hooks if each.events & {f"pre-{action}", f"post-{action}"}]
    result.notes.append(f"Would {action} {'to ' if upgrade else ''}{rendered.versions}.")
    if hooks and not spec.helm.disable_hooks:
        result.notes.append(f"Would run the hooks {', '.join(hooks)}.")
    kept = [str(ref) for ref in old if ref.holds_data and ref.identity not in {other.identity for other in new}]
    if kept and spec.prune.data == "Keep":
        result.notes.append(f"Would keep {some_of(kept)} for the data, although the chart drops that.")
    if output.offline:
        result.notes.append("The chart's CRDs are not installed yet, so it was rendered without the cluster.")
    if spec.adopt.enabled and not (release and release.is_ours):
        result.notes.append("Some of these objects may exist and be adopted; `kubectl bundle migrate` says which.")
    if spec.suspend:
        result.notes.append("spec.suspend is true, so the objects change only once it is resumed.")
    if not upgrade and not spec.create_namespace and await _namespace_is_missing(cluster, namespace):
        result.notes.append(f'The namespace "{namespace}" does not exist; create it, or set spec.createNamespace.')


async def _live(cluster: Cluster, discovery: Discovery, ref: Ref) -> Object | None:
    resource = await discovery.find(ref.api_version, ref.kind)
    return await cluster.get(resource.path(ref.namespace, ref.name)) if resource else None


async def _read_release(cluster: Cluster, bundle: Bundle, secrets: Secrets) -> tuple[Release | None, Record | None]:
    records = Records(cluster, bundle.spec.install_namespace, bundle.release_name, bundle.name)
    release, deployed = await records.release(), None
    if release is None:
        return None, None
    if not (release.is_ours or bundle.spec.adopt.enabled):
        raise ProvisionerError(
            f'A Helm release "{bundle.name}" already exists in the namespace {bundle.spec.install_namespace}, and no '
            "BundleDeployment made it, so the controller would refuse; set spec.adopt.enabled, or choose another name."
        )
    for revision in release.revisions:
        if revision in (release.deployed, release.latest) and (record := await records.read(revision.number)):
            secrets.learn(record.secrets)
            deployed = record if revision == release.deployed else deployed
    return release, deployed


async def _namespace_is_missing(cluster: Cluster, name: str) -> bool:
    try:
        return await namespaces.phase(cluster, name) is None
    except ApiError:  # Only a hint, so not worth a right of its own.
        return False


async def _index(discovery: Discovery, rendered: Iterable[Document], namespace: str) -> dict[Ref, Object]:
    found = {}
    for body in [each for document in rendered for each in document.bodies()]:
        if isinstance(body.get("metadata"), dict):
            ref = Ref.of(body)
            resource = await discovery.find(ref.api_version, ref.kind)
            found[resource.place(ref, namespace) if resource else ref] = body
    return found


def _authored(body: Object) -> Object:
    """The parts of a BundleDeployment that a file sets."""
    metadata = body["metadata"]
    annotations = {key: value for key, value in metadata.get("annotations", {}).items() if key != dry_run.LAST_APPLIED}
    fields = {"name": metadata["name"], "labels": metadata.get("labels"), "annotations": annotations}
    return {"metadata": {key: value for key, value in fields.items() if value}, "spec": body["spec"]}


def _shown(body: Object) -> Object:
    """With the values as data: as text, a secret could hide behind quoting or sit in a comment."""
    shown = _authored(body)
    if (values := _values(body)) is not None:
        shown["spec"] = {**body["spec"], "config": {**body["spec"]["config"], "values": values}}
    return shown


def _values(body: Object) -> Any:
    values = _at(body, "spec", "config", "values")
    if not isinstance(values, str):
        return values
    try:
        parsed = documents.load(values)
    except ProvisionerError as error:
        return f"({error})"
    return parsed if parsed[1:] else parsed[0] if parsed else {}


def _learn_from_specs(secrets: Secrets, bodies: list[Object | None]) -> None:
    secrets.learn(secret_values([_values(each) for each in bodies if each], secrets))
    for body in bodies:
        for url in _URL.finditer(json.dumps(_at(body, "spec", "source"), ensure_ascii=False, default=str)):
            secrets.learn(filter(None, [url["login"], url["query"]]))  # A query may be a signature.


def _at(node: Any, *keys: str) -> Any:
    for key in keys:
        node = node.get(key) if isinstance(node, dict) else None
    return node
