"""The class core-rukpak-io-plain: a flat folder, manifests/, of objects that are installed as they are."""

from contextlib import suppress
from pathlib import Path

from provisioner.api import kubeyaml, manifests, yaml_limits
from provisioner.api.errors import ContentError
from provisioner.api.manifests import Ref
from provisioner.api.names import KUSTOMIZE_CLASS, Object
from provisioner.api.release import Versions
from provisioner.api.yaml_limits import Budget
from provisioner.formats.kustomize.fields import FILE_NAMES

# The objects are files, not templates, so that {{ in them stays text.
_TEMPLATE = '{{ range $path, $_ := .Files.Glob "objects/*" }}\n---\n{{ $.Files.Get $path }}{{ end }}\n'


def find(root: Path) -> Path:
    """The folder that holds manifests/. An archive often wraps it in one more."""
    entries = sorted(root.iterdir())
    for folder in [root, *(entries if len(entries) == 1 else [])]:
        if (folder / "manifests").is_dir():
            return folder
    found = f"the root holds {', '.join(entry.name for entry in entries[:8])}" if entries else "the source is empty"
    is_chart = any(root.glob("Chart.yaml")) or any(root.glob("*/Chart.yaml"))
    advice = "; for a Helm chart, use the class core-rukpak-io-helm" if is_chart else kustomize_advice(root)
    raise ContentError(f"The folder manifests/ is missing or empty; {found}{advice}.")


def kustomize_advice(root: Path) -> str:
    """The end of a sentence, if that class may take these files."""
    if not any(path.suffix in (".yaml", ".yml") or path.name == "Kustomization" for path in root.rglob("*")):
        return ""
    return f"; for an overlay or any tree of YAML files, use the class {KUSTOMIZE_CLASS}"


def read(root: Path) -> list[Object]:
    found: dict[tuple[str, ...], tuple[str, Object]] = {}
    budget = Budget()
    for path in sorted((find(root) / "manifests").iterdir()):
        name = f"manifests/{path.name}"
        if path.is_dir():
            advice = f"move its files up, or use the class {KUSTOMIZE_CLASS}"
            raise ContentError(f"{name} is a folder, and manifests/ must be flat; {advice}.")
        if path.name in FILE_NAMES and not _holds_objects(path):
            raise ContentError(f"{name} is a kustomization; use the class {KUSTOMIZE_CLASS}.")
        if path.name.startswith(".") or path.suffix.lower() == ".md":
            continue
        for body in objects_in(name, path.read_bytes(), budget):
            ref = Ref.of(body)
            if earlier := found.get(ref.identity):
                raise ContentError(f"{ref} is defined twice, in {earlier[0]} and {name}; remove one.")
            found[ref.identity] = name, body
    if not found:
        raise ContentError("manifests/ is empty: it holds no objects, and a bundle needs at least one.")
    return [body for _, body in found.values()]


def _holds_objects(path: Path) -> bool:
    with suppress(ContentError):
        objects_in(path.name, path.read_bytes())
        return True
    return False


def objects_in(name: str, content: bytes, budget: Budget | None = None) -> list[Object]:
    try:
        with yaml_limits.naming(name):
            documents = kubeyaml.load_all(content, budget)
    except ValueError as error:
        raise ContentError(f"{name} is not valid YAML or JSON: {error}.") from error
    found = []
    for number, document in enumerate(documents, 1):
        for body in manifests.unlisted(document):
            ref = Ref.of(body if isinstance(body, dict) else {})
            fields = {"apiVersion": ref.api_version, "kind": ref.kind, "metadata.name": ref.name}
            if missing := [key for key, value in fields.items() if not value]:
                raise ContentError(
                    f"{name}: document {number} is not a Kubernetes object; it has no {', '.join(missing)}."
                )
            found.append(body)
    return found


def prerequisites(objects: list[Object]) -> list[Object]:
    used = {(ref.group, ref.kind) for ref in map(Ref.of, objects)}
    specs = [(body, body.get("spec") or {}) for body in objects if body["kind"] == "CustomResourceDefinition"]
    return [body for body, spec in specs if (spec.get("group"), (spec.get("names") or {}).get("kind")) in used]


def write_chart(objects: list[Object], versions: Versions, folder: Path) -> None:
    for name in ("templates", "objects"):
        (folder / name).mkdir(parents=True)
    metadata = {"apiVersion": "v2", "name": versions.chart, "version": versions.chart_version}
    (folder / "Chart.yaml").write_text(kubeyaml.dump(metadata | {"appVersion": versions.app_version}))
    (folder / "templates/objects.yaml").write_text(_TEMPLATE)
    for number, body in enumerate(objects):
        (folder / f"objects/{number:05}.yaml").write_bytes(kubeyaml.dump(body).encode())
