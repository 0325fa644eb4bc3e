"""The class core-rukpak-io-helm: a chart at the source's root, or as the root's only folder."""

from itertools import islice
from pathlib import Path

from provisioner.api import kubeyaml, yaml_limits
from provisioner.api.errors import ContentError
from provisioner.api.release import Versions
from provisioner.formats import plain


def versions(folder: Path) -> Versions:
    try:
        with yaml_limits.naming("Chart.yaml"):
            metadata = kubeyaml.load_as_written((folder / "Chart.yaml").read_bytes())
    except ValueError as error:
        raise ContentError(f"Chart.yaml is not valid YAML: {error}.") from error
    if not isinstance(metadata, dict):
        raise ContentError("Chart.yaml is not a YAML mapping; it needs at least apiVersion, name and version.")
    for key in ("name", "version"):
        if not metadata.get(key) or not isinstance(metadata[key], str):
            raise ContentError(f"Chart.yaml has no {key}; add one.")
    if metadata.get("type") == "library":
        raise ContentError(f"{metadata['name']} is a library chart, which cannot be installed.")
    name, version, app = (str(metadata.get(key, ""))[:256] for key in ("name", "version", "appVersion"))
    return Versions(name, version, app)


def folder_in(root: Path) -> Path | None:
    entries = list(islice(root.iterdir(), 2))
    places = [root, *(entries if len(entries) == 1 else [])]
    return next((folder for folder in places if (folder / "Chart.yaml").is_file()), None)


def find(root: Path) -> Path:
    if folder := folder_in(root):
        return folder
    entries = sorted(root.iterdir())
    if elsewhere := sorted(str(file.relative_to(root)) for file in root.rglob("Chart.yaml")):
        found = f"found {', '.join(elsewhere[:3])}"
    elif entries:
        found = "the root holds " + ", ".join(entry.name for entry in entries[:8]) + (", ..." if entries[8:] else "")
        found += "" if any(root.glob("**/templates")) else plain.kustomize_advice(root)
    else:
        found = "the source is empty"
    raise ContentError(f"There is no Chart.yaml at the source's root or in its only folder; {found}.")
