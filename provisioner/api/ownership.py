"""Whose an object is, and whose its fields are.

Our labels name the bundle, and Helm's annotations its release. Where a function takes both, an empty `release` stands
for the bundle's name.
"""

import json
from collections.abc import Callable
from typing import Any

from provisioner.api.names import GROUP, KIND, LIST_KEYS, OWNER_NAME, Object, owner_labels

HELM_MANAGER = "helm"
_FLUX_MANAGER = "helm-controller"
MANAGED_BY = "app.kubernetes.io/managed-by"
RELEASE_NAME, RELEASE_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
POLICY = "helm.sh/resource-policy"
FROM_RUKPAK = f"{GROUP}/from-rukpak"  # An annotation. It stands for rukpak's owner reference until the adoption.

# Those who apply whole manifests. `core` is rukpak. Edits, such as kubectl-patch's, are not the manifest's.
_APPLIERS = {"kubectl", "kubectl-client-side-apply", "kubectl-create", "kubectl-replace", "kubectl-last-applied"}
_APPLIERS |= {"before-first-apply", "core", HELM_MANAGER, _FLUX_MANAGER}
_LIST_KEYS = (*LIST_KEYS, "uid")


def as_helm_applies(body: Object, name: str, namespace: str, release: str = "") -> Object:
    """With the marks that Helm and we add to a release's objects."""
    metadata = body["metadata"]
    labels = (metadata.get("labels") or {}) | owner_labels(name) | {MANAGED_BY: "Helm"}
    annotations = (metadata.get("annotations") or {}) | {RELEASE_NAME: release or name, RELEASE_NAMESPACE: namespace}
    return {**body, "metadata": {**metadata, "labels": labels, "annotations": annotations}}


def in_release(live: Object, name: str, namespace: str) -> bool:
    """`name` is the release's."""
    metadata = live["metadata"]
    annotations, managed = metadata.get("annotations") or {}, (metadata.get("labels") or {}).get(MANAGED_BY) == "Helm"
    return managed and (annotations.get(RELEASE_NAME), annotations.get(RELEASE_NAMESPACE)) == (name, namespace)


def is_labelled(live: Object, name: str) -> bool:
    return bool((live["metadata"].get("labels") or {}).get(OWNER_NAME) == name)


def is_kept(live: Object) -> bool:
    return str((live["metadata"].get("annotations") or {}).get(POLICY)).strip().lower() == "keep"


def hook_events(live: Object) -> set[str]:
    return _words(live, "helm.sh/hook")


def hook_policies(live: Object) -> set[str]:
    return _words(live, "helm.sh/hook-delete-policy")


def is_record(live: Object, name: str, namespace: str) -> bool:
    """Whether it is one of Helm's records of this release."""
    metadata = live["metadata"]
    labels = metadata.get("labels") or {}
    found = live["kind"], metadata.get("namespace"), labels.get("owner"), labels.get("name")
    return found == ("Secret", namespace, "helm", name)


def is_automatic(live: Object) -> bool:
    """Kubernetes puts it into every namespace or derives it from a Service, or it only says who leads."""
    kind, metadata = live["kind"], live["metadata"]
    if kind == "Endpoints":
        return all(entry.get("manager") == "kube-controller-manager" for entry in metadata.get("managedFields") or [])
    is_lease = (live["apiVersion"], kind) == ("coordination.k8s.io/v1", "Lease")
    return is_lease or (kind, metadata["name"]) in (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))


def from_rukpak(live: Object) -> bool:
    """rukpak made the BundleDeployment the owner of what it installed, which we never do."""
    return bool(bundle_references(live)) or FROM_RUKPAK in (live["metadata"].get("annotations") or {})


def from_flux(live: Object) -> bool:
    """Whether Flux's Helm still has fields of it."""
    entries = live["metadata"].get("managedFields") or []
    return any(entry.get("manager") == _FLUX_MANAGER and _is_applier(entry) for entry in entries)


def bundle_references(live: Object) -> list[Object]:
    return list(filter(_is_bundle, live["metadata"].get("ownerReferences") or []))


def without_bundle_references(live: Object) -> list[Object] | None:
    """The value of `ownerReferences` for a merge patch."""
    return [link for link in live["metadata"].get("ownerReferences") or [] if not _is_bundle(link)] or None


def other_owner(live: Object, name: str, namespace: str, release: str = "") -> str:
    """The BundleDeployment or release that the object must not be taken from, if there is one."""
    metadata = live["metadata"]
    bundle, annotations = (metadata.get("labels") or {}).get(OWNER_NAME), metadata.get("annotations") or {}
    if bundle and bundle != name:
        return f"the {KIND} {bundle}"
    marked, place = annotations.get(RELEASE_NAME), annotations.get(RELEASE_NAMESPACE)
    if marked and not (marked == (release or name) and (place == namespace or bundle == name)):
        return f"the Helm release {place}/{marked}"
    return ""


def handed_to_helm(live: Object) -> Object:
    """A merge patch that changes no field, but makes Helm's next apply drop those that only an old manifest set."""
    metadata = live["metadata"]
    kept = [entry for entry in metadata.get("managedFields") or [] if not _is_applier(entry)]
    helm = {"manager": HELM_MANAGER, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
    patch = {
        "resourceVersion": metadata["resourceVersion"],
        "managedFields": [*kept, {**helm, "fieldsV1": _owned(live, _is_applier) or {"f:metadata": {}}}],
    }
    if from_rukpak(live):  # Or deleting the BundleDeployment would take the object along, whatever the policy.
        patch |= {"ownerReferences": without_bundle_references(live), "annotations": {FROM_RUKPAK: None}}
    return {"metadata": patch}


def taken_over(live: Object, wanted: Object) -> Object:
    """What the object will be once Helm has applied `wanted` after that patch. For a dry run."""
    rest = _without(live, _owned(live, _is_applier), _owned(live, lambda entry: not _is_applier(entry)))
    result: Object = _merge({key: value for key, value in rest.items() if key != "status"}, wanted)
    result["metadata"].pop("managedFields", None)
    return result


def _words(live: Object, annotation: str) -> set[str]:
    text = (live["metadata"].get("annotations") or {}).get(annotation) or ""
    return {word.strip().lower() for word in text.split(",") if word.strip()}


def _is_bundle(reference: Object) -> bool:
    return bool(reference["kind"] == KIND and reference["apiVersion"].startswith(f"{GROUP}/"))


def _is_applier(entry: Object) -> bool:
    return entry.get("manager") in _APPLIERS and not entry.get("subresource")


def _owned(live: Object, chosen: Callable[[Object], bool]) -> Object:
    fields: Object = {}
    for entry in filter(chosen, live["metadata"].get("managedFields") or []):
        fields = _merge(fields, entry.get("fieldsV1") or {})
    return fields


def _without(value: Any, fields: Object, shared: Object) -> Any:
    """`fields` and `shared` are FieldsV1 sets. What is in the first and not the second goes."""

    def survives(key: str, child: Any) -> list[Any]:
        if key not in fields:
            return [child]
        below = {name: inner for name, inner in fields[key].items() if name != "."}
        if key not in shared and (not below or key.startswith("k:")):
            return []
        rest = _without(child, below, shared.get(key, {}))
        return [rest] if rest or key in shared else []

    if isinstance(value, dict):
        return {name: kept for name, child in value.items() for kept in survives(f"f:{name}", child)}
    if isinstance(value, list):
        return [kept for child in value for kept in survives(item_key(child, fields), child)]
    return value


def item_key(item: Any, fields: Object) -> str:
    """The key in a FieldsV1 set that stands for this item of a list, or ""."""
    for key in fields:
        if key.startswith("v:") and json.loads(key[2:]) == item:
            return key
        if key.startswith("k:") and isinstance(item, dict) and json.loads(key[2:]).items() <= item.items():
            return key
    return ""


def _merge(base: Any, top: Any) -> Any:
    if isinstance(base, dict) and isinstance(top, dict):
        return base | {key: _merge(base.get(key), value) for key, value in top.items() if value is not None}
    if isinstance(base, list) and isinstance(top, list) and all(isinstance(item, dict) for item in base + top):
        key = next((name for name in _LIST_KEYS if all(name in item for item in base + top)), None)
        if key:
            rest = {item[key]: item for item in base}
            return [_merge(rest.pop(item[key], None), item) for item in top] + list(rest.values())
    return top
