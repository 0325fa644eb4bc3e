"""rukpak's v1alpha1 BundleDeployment, as v1alpha2."""

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import API_VERSION, GROUP, KIND, LAST_APPLIED, REGISTRY_CLASS, SYSTEM_NAMESPACE, Object

OLD_VERSION = f"{GROUP}/v1alpha1"
LONGEST_NAME = 52
_SOURCES = ("image", "git", "configMaps", "http")


def convert(old: Object, namespace: str | None) -> tuple[Object, list[str]]:
    """Return the new object, and what was not carried over."""
    try:
        return _convert(old, namespace)
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else "a field has the wrong type"
        raise ProvisionerError(f"it is not a valid v1alpha1 {KIND}: {cause}.") from error


def _convert(old: Object, namespace: str | None) -> tuple[Object, list[str]]:
    spec, template = old["spec"], old["spec"]["template"]
    source, notes = template["spec"]["source"], []
    if (kind := source["type"]) not in (*_SOURCES, "upload"):
        raise ProvisionerError(f"{kind!r} is not a source type; choose from {', '.join(_SOURCES)}.")
    if kind == "upload":
        raise ProvisionerError(
            f"the source type {kind} no longer exists; put the bundle in git, an image or a .tgz on a web server."
        )
    if len(old["metadata"]["name"]) > LONGEST_NAME:
        raise ProvisionerError(f"its name is over {LONGEST_NAME} characters; shorten it.")
    # The template's class names the format. The outer one was plain for a registry bundle, too.
    new: Object = {
        "provisionerClassName": template["spec"].get("provisionerClassName") or spec["provisionerClassName"],
        "installNamespace": namespace or SYSTEM_NAMESPACE,
        "source": {"type": kind, kind: source[kind]},
        **({"config": spec["config"]} if spec.get("config") else {}),
    }
    if not namespace and new["provisionerClassName"] == REGISTRY_CLASS:
        notes.append(
            "v1alpha1 made a namespace for the operator, usually PACKAGE-system; name it with --install-namespace."
        )
    elif not namespace:
        notes.append(f"installNamespace is {SYSTEM_NAMESPACE}, which v1alpha1 used; --install-namespace changes it.")
    dropped = [f"spec.template.metadata.{key}" for key, value in (template.get("metadata") or {}).items() if value]
    dropped += [f"spec.{key}" for key in spec.keys() - {"provisionerClassName", "template", "config"}]
    dropped += [
        f"spec.template.spec.source.{key}" for key, value in source.items() if value and key not in ("type", kind)
    ]
    dropped += [f"metadata.{key}" for key in ("ownerReferences", "finalizers") if old["metadata"].get(key)]
    notes += [f"{field} is not carried over." for field in sorted(dropped)]
    metadata = {"name": old["metadata"]["name"]}
    for key in ("labels", "annotations"):
        if kept := {name: text for name, text in (old["metadata"].get(key) or {}).items() if name != LAST_APPLIED}:
            metadata[key] = kept
    return {"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "spec": new}, notes
