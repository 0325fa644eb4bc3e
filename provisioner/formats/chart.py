"""The class core-rukpak-io-helm: a chart at the source's root, or as the root's only folder."""

from pathlib import Path

import yaml

from provisioner.api.errors import ContentError
from provisioner.api.release import Versions
from provisioner.api.text import one_line


def versions(folder: Path) -> Versions:
    try:
        # Without conversions, so that the version 1.10 stays as it was written.
        metadata = yaml.load((folder / "Chart.yaml").read_bytes(), yaml.CBaseLoader)
    except yaml.YAMLError as error:
        cause = one_line(str(error).replace('in "<byte string>",', "at"))
        raise ContentError(f"Chart.yaml is not valid YAML: {cause}") from error
    if not isinstance(metadata, dict):
        raise ContentError("Chart.yaml is not a YAML mapping; it needs at least apiVersion, name and version.")
    for key in ("name", "version"):
        if not metadata.get(key) or not isinstance(metadata[key], str):
            raise ContentError(f"Chart.yaml has no {key}; add one.")
    if metadata.get("type") == "library":
        raise ContentError(f"{metadata['name']} is a library chart, which cannot be installed.")
    name, version, app = (str(metadata.get(key, ""))[:256] for key in ("name", "version", "appVersion"))
    return Versions(name, version, app)


def find(root: Path) -> Path:
    entries = sorted(root.iterdir())
    for folder in [root, *(entries if len(entries) == 1 else [])]:
        if (folder / "Chart.yaml").is_file():
            return folder
    if elsewhere := sorted(str(each.relative_to(root)) for each in root.rglob("Chart.yaml")):
        found = f"found {', '.join(elsewhere[:3])}"
    elif entries:
        found = "the root holds " + ", ".join(each.name for each in entries[:8]) + (", ..." if entries[8:] else "")
    else:
        found = "the source is empty"
    raise ContentError(f"There is no Chart.yaml at the source's root or in its only folder; {found}.")
