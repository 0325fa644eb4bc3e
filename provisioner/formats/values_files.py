"""`spec.config.valuesFiles`, and which of a chart's files still count once some of them are values."""

import hashlib
import json
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from provisioner.api.decoding import decode
from provisioner.api.errors import ContentError
from provisioner.api.values import Layer
from provisioner.api.yaml_limits import MOST_CHARACTERS
from provisioner.formats import chart_files, packing
from provisioner.formats.source_files import SourceFiles, absence, joined, too_large

_HELMS_OWN = ("Chart.yaml", "requirements.yaml", "values.yaml", "templates/", "crds/", "charts/")
_MAY_BE_VALUES = (".yaml", ".yml")
# With the fixed start of the path or pattern, if one is written out.
_READS_FILES = re.compile(rb'[."]Files\b(?:\.(?:Get|GetBytes|Glob|Lines) +"([^"*?\[{\\]*))?')


def read(files: SourceFiles, chart: str, paths: Sequence[str]) -> tuple[Layer, ...]:
    layers: list[Layer] = []
    for index, given in enumerate(paths):
        field = f"spec.config.valuesFiles[{index}]"
        try:
            layers.append(Layer(field, _text(files, chart, given), file=given))
            if sum(len(layer.text) for layer in layers) > MOST_CHARACTERS:
                raise too_large("the sum of the values files")
        except ContentError as error:
            raise ContentError(f"{field}: {error}") from None
    return tuple(layers)


def _text(files: SourceFiles, chart: str, given: str) -> str:
    if (path := joined(chart, given)) is None:
        raise ContentError(f"{given} is outside the source; write a path from the chart's folder that stays inside.")
    if not (found := files.find(path)):
        from_root = joined("", given)  # As Flux has it.
        meant = ""
        if from_root and files.find(from_root):
            meant = ": write " + posixpath.relpath(f"/{from_root}", f"/{chart}")
        raise ContentError(f"{absence(files, path)}. The path starts from the chart's folder{meant}.")
    if found.is_folder:
        raise ContentError(f"{given} is a folder; name each file.")
    try:
        return decode(files.read(path))
    except ValueError as error:
        raise ContentError(f"{given} is not text: {error}; save it as UTF-8.") from None


def digest(chart: Path, packaged: bool, values: Sequence[Layer]) -> str:
    """Of the values files and the chart, less the YAML files that no template can read, such as other environments'."""
    readable: tuple[str, ...] = ("",)
    try:
        texts = [text for inner in chart_files.with_templates(chart, packaged).walk() for text in inner.files.values()]
        texts += [layer.text.encode() for layer in values]
        readable = tuple({start.decode(errors="replace") for text in texts for start in _READS_FILES.findall(text)})
    except ContentError:  # Loading the chart reports it.
        pass
    listing = []
    for name in packing.names(chart, packaged):
        if not name.endswith(_MAY_BE_VALUES) or name.startswith(_HELMS_OWN + readable):
            with (chart / name).open("rb") as content:
                listing.append((name, hashlib.file_digest(content, "sha256").hexdigest()))
    return "sha256:" + hashlib.sha256(json.dumps([listing, [layer.text for layer in values]]).encode()).hexdigest()


def may_read_files(values: Sequence[Layer]) -> bool:
    """Through `tpl`, so that every file of the chart counts after all."""
    return any(".Files" in layer.text for layer in values)
