"""The one way in: a source's files, read as the spec's class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from provisioner import assets
from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import HELM_CLASS, KUSTOMIZE_CLASS, PLAIN_CLASS, Object
from provisioner.api.release import Versions
from provisioner.api.spec import Spec
from provisioner.api.values import Layer
from provisioner.formats import chart, chart_files, packing, plain, registry
from provisioner.formats.keys import unknown
from provisioner.formats.kustomize import build
from provisioner.formats.mappings import merged
from provisioner.formats.stamp import Stamp

_READERS = {PLAIN_CLASS: plain.read, KUSTOMIZE_CLASS: build.objects}


@dataclass(frozen=True)
class Prepared:
    folder: Path  # A chart.
    definitions: list[Object]  # From crds/. They are not part of the release.
    prerequisites: list[Object]  # CRDs in the release that its other objects need.
    archive: Path | None = None  # The same chart, where Helm would not find the right files in the folder.

    @property
    def path(self) -> Path:
        """What Helm is given."""
        return self.archive or self.folder


def load(root: Path, name: str, spec: Spec) -> Versions:
    """Check the files, and raise ContentError if they are not a bundle. `root` must be named after its content."""
    versions = _load(root, spec.provisioner_class_name, packing.is_packaged(spec.source))
    if spec.provisioner_class_name == KUSTOMIZE_CLASS:
        build.require_distinct(root, spec.install_namespace)
    if spec.source.builtin:
        return replace(versions, chart_version=assets.version(), app_version=versions.app_version and assets.version())
    return versions if versions.chart else replace(versions, chart=name)


@lru_cache(maxsize=256)
def _load(root: Path, kind: str, packaged: bool) -> Versions:
    if kind == HELM_CLASS:
        folder = chart.find(root)
        chart_files.check_schemas(folder, packaged)
        return chart.versions(folder)
    if kind in _READERS:
        (build.refs if kind == KUSTOMIZE_CLASS else plain.read)(root)
        return Versions(chart_version=f"0.0.0+{root.name[-12:]}")
    return registry.convert(root, "default")[0]


def lists_its_namespace(root: Path, spec: Spec) -> bool:
    """As most overlays do. Call `load` first."""
    wanted = Ref("v1", "Namespace", "", spec.install_namespace)
    return spec.provisioner_class_name == KUSTOMIZE_CLASS and wanted in build.refs(root)


def unknown_values(root: Path, spec: Spec, values: Sequence[Layer]) -> list[str]:
    """Warnings about values that have no effect. Call `load` first."""
    if spec.provisioner_class_name == HELM_CLASS:
        return unknown.warnings(chart.find(root), packing.is_packaged(spec.source), values)
    fields = ["spec.config.valuesFiles"] * bool(spec.config.values_files)
    fields += [layer.name for layer in values if merged([layer])]
    return [
        f"{field}: values have no effect in the class {spec.provisioner_class_name}; remove them." for field in fields
    ]


@packing.naming_a_full_disk(ProvisionerError)
def prepare(root: Path, name: str, spec: Spec, values: Sequence[Layer], scratch: Path, image: str = "") -> Prepared:
    """What Helm is to install. It may be written into `scratch`. `image` is the default of a built-in chart."""
    if spec.provisioner_class_name == HELM_CLASS:
        load(root, name, spec)  # The caller may have checked the same files as those of another type of source.
        folder, packaged = chart.find(root), packing.is_packaged(spec.source)
        definitions = chart_files.definitions(folder, values, packaged)
        if spec.source.builtin:
            stamp = Stamp(assets.version(), "" if _names_a_repository(values) else image)
            return Prepared(stamp.copy(folder, scratch / "chart"), definitions, [])
        return Prepared(folder, definitions, [], packing.archive(root, folder, packaged))
    read = _READERS.get(spec.provisioner_class_name)
    objects = read(root) if read else registry.convert(root, spec.install_namespace)[1]
    plain.write_chart(objects, load(root, name, spec), scratch / "chart")
    return Prepared(scratch / "chart", [], plain.prerequisites(objects))


def _names_a_repository(values: Sequence[Layer]) -> bool:
    """Then the tag is the chart's version, since that repository may not have the controller's digest."""
    image = merged(values).get("image")
    return isinstance(image, dict) and "repository" in image
