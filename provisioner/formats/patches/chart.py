"""A chart that renders given texts under their templates' names, so that Helm installs and records them as usual.

A post-renderer would not do: with one, Helm 4 rewrites every document, and Helm 3 hides the hooks.
"""

import io
import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from provisioner.api import kubeyaml
from provisioner.api.names import Object

# Helm does not store a subchart in its record, so the texts are there only once.
_TEXTS = "patched-output"
_TEMPLATE = re.compile(r"[^/]+/((?:charts/[^/]+/)*?)(templates/.+)")


def write(texts: Sequence[tuple[str, str]], notes: str, metadata: Object, defaults: Object, archive: Path) -> None:
    """Each text comes with its template, as in `app/charts/db/templates/secret.yaml`."""
    files: defaultdict[str, str] = defaultdict(str)
    files["Chart.yaml"] = kubeyaml.as_json({key: value for key, value in metadata.items() if key != "dependencies"})
    files["values.yaml"] = kubeyaml.as_json(defaults) + "\n"  # For `helm get values --all`.
    # Helm 4 keeps a document's end as it is, so one without a line break must again be the last of its file.
    ordered = sorted(texts, key=lambda pair: not pair[1].endswith("\n"))
    last = {template: number for number, (template, _) in enumerate(ordered)}
    parts = [
        (*_place(template), f"---\n{text}" + ("" if text.endswith("\n") or last[template] == number else "\n"))
        for number, (template, text) in enumerate(ordered)
    ]
    for number, (subcharts, template, text) in enumerate([*parts, ((), "templates/NOTES.txt", notes)]):
        for folder, name in _folders((*subcharts, _TEXTS)):
            files[f"{folder}Chart.yaml"] = kubeyaml.as_json({"apiVersion": "v2", "name": name, "version": "0.0.0"})
        store = folder
        files[f"{store}texts/{number}"] = text
        chart = store.removesuffix(f"charts/x{_TEXTS}/")
        files[chart + template] += f'{{{{ (index .Subcharts "{_TEXTS}").Files.Get "texts/{number}" }}}}'
    with tarfile.open(archive, "w:gz", compresslevel=1) as output:
        for path, text in files.items():
            member = tarfile.TarInfo(f"chart/{path}")
            member.size = len(content := text.encode())
            output.addfile(member, io.BytesIO(content))


def _place(template: str) -> tuple[tuple[str, ...], str]:
    match = _TEMPLATE.fullmatch(template)
    return (tuple(match[1].split("/")[1::2]), match[2]) if match else ((), "templates/other.yaml")


def _folders(subcharts: Sequence[str]) -> Iterator[tuple[str, str]]:
    folder = ""
    for name in subcharts:
        folder += f"charts/x{name}/"  # Helm passes over a folder whose name begins with _ or a dot.
        yield folder, name
