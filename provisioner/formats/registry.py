"""The class core-rukpak-io-registry: OLM's registry+v1, as the objects that OLM would make for AllNamespaces."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from provisioner.api import kubeyaml, yaml_limits
from provisioner.api.errors import ContentError
from provisioner.api.names import Object
from provisioner.api.release import Versions
from provisioner.formats import plain

_ANNOTATIONS = "metadata/annotations.yaml"
_PACKAGE = "operators.operatorframework.io.bundle.package.v1"
_RBAC = "rbac.authorization.k8s.io"
_SEE_NAMESPACES = {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list", "watch"]}


def convert(root: Path, namespace: str) -> tuple[Versions, list[Object]]:
    package, objects = _package(plain.find(root)), plain.read(root)
    csvs = [body for body in objects if body["kind"] == "ClusterServiceVersion"]
    if len(csvs) != 1:
        raise ContentError(f"manifests/ holds {len(csvs)} ClusterServiceVersions, and needs exactly one.")
    [csv] = csvs
    others = [body for body in objects if body is not csv]
    for body in others:
        body["metadata"].pop("namespace", None)
        body.pop("status", None)
    try:
        _require_support(csv)
        made = list(_generated(csv, namespace))
        version = str(csv["spec"].get("version") or "")
    except (KeyError, TypeError, AttributeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else "a field has the wrong type"
        raise ContentError(f"The ClusterServiceVersion {csv['metadata']['name']} is not valid: {cause}.") from error
    shipped = {(body["kind"], body["metadata"]["name"]) for body in others}
    made = [body for body in made if (body["kind"], body["metadata"]["name"]) not in shipped]
    is_semver = re.fullmatch(r"\d+\.\d+\.\d+([-+][\w.+-]+)?", version)
    return Versions(package, version if is_semver else "0.0.0", version), others + made


def _package(folder: Path) -> str:
    try:
        with yaml_limits.naming(_ANNOTATIONS):
            name = kubeyaml.load_all((folder / _ANNOTATIONS).read_bytes())[0]["annotations"][_PACKAGE]
    except OSError as error:
        raise ContentError(
            f"There is no {_ANNOTATIONS}; for bare manifests, use the class core-rukpak-io-plain."
        ) from error
    except ValueError as error:
        raise ContentError(f"{_ANNOTATIONS} is not valid YAML: {error}.") from error
    except (LookupError, TypeError):
        name = None
    if not name:
        raise ContentError(f"{_ANNOTATIONS} names no package; add the annotation {_PACKAGE}.")
    return str(name)


def _require_support(csv: Object) -> None:
    spec, name = csv["spec"], csv["metadata"]["name"]
    modes = [mode["type"] for mode in spec.get("installModes") or [] if mode.get("supported")]
    if "AllNamespaces" not in modes:
        raise ContentError(
            f"{name} supports the install modes [{', '.join(modes)}], and only AllNamespaces can be installed."
        )
    for field, found in (
        ("webhookdefinitions", spec.get("webhookdefinitions")),
        ("apiservicedefinitions", (spec.get("apiservicedefinitions") or {}).get("owned")),
    ):
        if found:
            raise ContentError(
                f"{name} has {field}, whose certificates only OLM provides; use the operator's Helm chart."
            )


def _generated(csv: Object, namespace: str) -> Iterator[Object]:
    install = csv["spec"]["install"]["spec"]
    rules: dict[str, list[Object]] = {}
    for key in ("clusterPermissions", "permissions"):  # With every namespace as the target, both are cluster-wide.
        for permission in install.get(key) or []:
            extra = [_SEE_NAMESPACES] if key == "permissions" else []
            rules.setdefault(permission.get("serviceAccountName") or "default", []).extend(
                [*(permission.get("rules") or []), *extra]
            )
    accounts = set(rules)
    for deployment in install.get("deployments") or []:
        template = deployment["spec"]["template"]
        accounts.add(template["spec"].get("serviceAccountName") or "default")
        metadata = template["metadata"] = template.get("metadata") or {}
        # Operators read the last two through the downward API.
        targets = {"olm.targetNamespaces": "", "olm.operatorNamespace": namespace}
        metadata["annotations"] = (
            (csv["metadata"].get("annotations") or {}) | (metadata.get("annotations") or {}) | targets
        )
        own = {"name": deployment["name"], "labels": deployment.get("label") or {}}
        yield {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": own, "spec": deployment["spec"]}
    for account in sorted(accounts - {"default"}):
        yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}
    for account, granted in rules.items():
        name = (
            f"{csv['metadata']['name']}-{account}"[:54]
            + f"-{hashlib.sha256(f'{namespace}/{account}'.encode()).hexdigest()[:8]}"
        )
        yield {"apiVersion": f"{_RBAC}/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": granted}
        yield {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        }
