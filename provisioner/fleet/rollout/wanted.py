"""The BundleDeployments that a set wants in one cluster: each spec with its pinned source and that cluster's values."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from provisioner.api import kubeyaml, target_path
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.api.set_spec import BundleSet, SetBundle, SetSpec
from provisioner.api.set_status import Pin
from provisioner.fleet.rollout.view import spec_digest
from provisioner.formats.mappings import overlay


class InvalidSpec(ProvisionerError):
    """No cluster is changed until the spec is."""


@dataclass(frozen=True, slots=True)
class Wanted:
    name: str
    spec: Object
    digest: str  # Of the spec.
    content: str = ""  # The digest of the files, if they are pinned.


class Template:
    """One entry of `spec.bundles`."""

    def __init__(self, index: int, bundle: SetBundle, spec: Object) -> None:
        """`spec` is as it was written. Raises InvalidSpec."""
        self.bundle, self.spec, self.field = bundle, spec, f"spec.bundles[{index}]"
        self._paths = [self._path(number) for number in range(len(bundle.values_from_cluster))]
        self._overrides = [
            _table(override.values, f"{self.field}.overrides[{number}].values")
            for number, override in enumerate(bundle.overrides)
        ]
        is_merged = bundle.overrides or bundle.values_from_cluster
        self._values = _table(bundle.spec.config.values, f"{self.field}.spec.config.values") if is_merged else {}

    def for_cluster(self, pin: Pin | None, labels: Mapping[str, str], computed: Sequence[Any]) -> Wanted:
        """`computed` has the result of each expression in `valuesFromCluster`."""
        spec = self.spec | {"source": pinned(self.spec["source"], pin)} if pin else self.spec
        chosen = zip(self.bundle.overrides, self._overrides, strict=True)
        layers = [values for override, values in chosen if override.cluster_selector.matches(labels)]
        for keys, value in zip(self._paths, computed, strict=True):
            for key in reversed(keys):
                value = {key: value}
            layers.append(value)
        if layers:  # Otherwise the values stay as they were written.
            values = self._values
            for layer in layers:
                values = overlay(values, layer)
            spec = spec | {"config": (spec.get("config") or {}) | {"values": values}}
        return Wanted(self.bundle.name, spec, spec_digest(spec), pin.digest if pin else "")

    def _path(self, number: int) -> list[str]:
        try:
            return target_path.keys(self.bundle.values_from_cluster[number].target_path)
        except ValueError as error:
            advice = str(error).partition("; remove targetPath")[0]  # That way out is for valuesFrom.
            raise InvalidSpec(f"{self.field}.valuesFromCluster[{number}]: {advice}") from None


def templates(bundle_set: BundleSet) -> list[Template]:
    """In the order of writing, which puts what a bundle depends on before it. Raises InvalidSpec."""
    try:
        spec = bundle_set.spec
    except ProvisionerError as error:
        raise InvalidSpec(str(error)) from None
    if fault := next(_selector_faults(spec), ""):
        raise InvalidSpec(fault)
    waiting = {
        bundle.name: Template(index, bundle, bundle_set.body["spec"]["bundles"][index]["spec"])
        for index, bundle in enumerate(spec.bundles)
    }
    ordered = []
    while waiting:
        needs = {name: {need.name for need in left.bundle.spec.depends_on} for name, left in waiting.items()}
        if not (free := next((name for name in waiting if needs[name].isdisjoint(waiting)), "")):
            raise InvalidSpec(f"spec.bundles: dependsOn leads in a circle among {', '.join(waiting)}; remove a link")
        ordered.append(waiting.pop(free))
    return ordered


def pinned(source: Object, pin: Pin) -> Object:
    """A tag stays if its signature is checked, since the commit may have none. The digest then holds it."""
    if not pin.digest:
        return source
    kind = source["type"]
    fixed: Object = {}
    if kind == "git" and pin.revision and not (source["git"]["ref"].get("tag") and source.get("verify")):
        fixed = {"ref": {"commit": pin.revision}}
    elif kind == "helm" and pin.revision:
        fixed = {"version": pin.revision}
    elif kind == "image" and pin.revision:
        fixed = {"ref": f"{source['image']['ref'].partition('@')[0]}@{pin.revision}"}
    return source | {kind: source[kind] | fixed, "digest": pin.digest}


def _selector_faults(spec: SetSpec) -> Iterator[str]:
    yield from spec.cluster_selector.faults("spec.clusterSelector")
    for index, stage in enumerate(spec.rollout.stages):
        yield from stage.cluster_selector.faults(f"spec.rollout.stages[{index}].clusterSelector")
    for index, bundle in enumerate(spec.bundles):
        for number, override in enumerate(bundle.overrides):
            yield from override.cluster_selector.faults(f"spec.bundles[{index}].overrides[{number}].clusterSelector")


def _table(values: Any, field: str) -> Object:
    try:
        documents = kubeyaml.load_all(values.encode()) if isinstance(values, str) else [values]
    except (ValueError, ProvisionerError) as error:
        # A password that begins with * is read as an alias.
        cause = re.sub(r"found undefined alias.*", "found an undefined alias; put text with * in quotes", str(error))
        raise InvalidSpec(f"{field} is not valid YAML{' ' if cause.startswith('at ') else ': '}{cause}") from None
    table: Object = {}
    for document in documents:
        if not isinstance(document, dict | None):
            raise InvalidSpec(f"{field} must be a mapping, such as `replicaCount: 2`")
        table = overlay(table, document or {})
    try:
        json.dumps(table, allow_nan=False)
    except ValueError:
        raise InvalidSpec(f"{field} has .inf or .nan, which values cannot hold; put it in quotes") from None
    return table
