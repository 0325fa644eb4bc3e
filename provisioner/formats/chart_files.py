"""What we need from inside a chart and its subcharts: their CRDs, their values schemas and their templates."""

import io
import json
import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from provisioner.api import yaml_limits
from provisioner.api.errors import ContentError
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.values import Layer
from provisioner.api.yaml_limits import Budget
from provisioner.formats import helmignore, packing, subcharts, tar
from provisioner.formats.mappings import merged
from provisioner.formats.plain import objects_in
from provisioner.formats.subcharts import Chart

_MOST_BYTES, _DEEPEST = 100 << 20, 10  # Helm's own limit for an unpacked chart.
_MOST_ENABLED = 10_000  # A dependency may have many aliases, and so may each of its own.
_SCHEMA = "values.schema.json"


def check_schemas(folder: Path, packaged: bool = False) -> None:
    """Helm follows a schema's references, even into the controller's own files."""
    for chart in _read(folder, packaged).walk():
        with suppress(ValueError), yaml_limits.naming(chart.path + _SCHEMA):  # Bad JSON is for Helm to report.
            # Helm reads past bytes that are not UTF-8, so they must not end this check. Nor must a long number.
            text = chart.files.get(_SCHEMA, b"{}").decode("utf-8-sig", errors="replace")
            Budget().spend_on_json(text)
            links = list(_links(json.loads(text, parse_int=str)))
            inside = {"", *(target for key, target in links if key == "$id")}
            for key, target in links:
                remote = target.lower().startswith(("http://", "https://", "urn:"))
                if target.lower().startswith("file:") or not (remote or target in inside):
                    raise ContentError(
                        f"{chart.path}{_SCHEMA}: {key} points to the file {target[:100]!r}; put that schema inline."
                    )


def definitions(folder: Path, values: Sequence[Layer], packaged: bool = False) -> list[Object]:
    """The objects in crds/, of the chart and of the subcharts that these values enable. Of namesakes, the first."""
    if not _has_definitions(folder, packaged):
        return []
    given = merged(values)
    found: dict[tuple[str, ...], Object] = {}
    charts = list(islice(subcharts.enabled(_read(folder, packaged), given), _MOST_ENABLED + 1))
    if len(charts) > _MOST_ENABLED:
        raise ContentError(f"The values enable more subcharts than the limit of {_MOST_ENABLED:,}; use fewer aliases.")
    budget = Budget()
    for chart in {chart.path: chart for chart in charts}.values():  # Aliases share their files.
        for name, content in chart.files.items():
            if name.startswith("crds/") and name.lower().endswith((".yaml", ".yml", ".json")):
                for body in _objects(folder, chart.path + name, content, budget):
                    found.setdefault(Ref.of(body).identity, body)
    return list(found.values())


def with_templates(folder: Path, packaged: bool) -> Chart:
    """The chart with every file that may be a template."""
    return _load(folder, packaged, lambda name: not name.startswith("crds/"))


def _objects(folder: Path, name: str, content: bytes, budget: Budget) -> list[Object]:
    try:
        return objects_in(name, content, budget)
    except ContentError:
        # An archive made with tar can hold what `helm package` leaves out, such as crds/kustomization.yaml.
        if helmignore.Rules(folder).ignore(name):
            return []
        raise


@lru_cache(maxsize=256)
def _has_definitions(folder: Path, packaged: bool) -> bool:
    return any(name.startswith("crds/") for chart in _read(folder, packaged).walk() for name in chart.files)


def _links(value: Any) -> Iterator[tuple[str, str]]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key in ("$ref", "$dynamicRef", "$recursiveRef", "$schema", "$id") and isinstance(item, str):
            yield str(key), item.partition("#")[0].strip()
        else:
            yield from _links(item)


@lru_cache(maxsize=2)  # Enough for many installs of one chart. An entry holds all of a chart's CRDs.
def _read(folder: Path, packaged: bool) -> Chart:
    return _load(folder, packaged, _matters)


def _load(folder: Path, packaged: bool, matters: Callable[[str], bool]) -> Chart:
    budget, yaml_budget = _MOST_BYTES, Budget()

    def check_size(size: int) -> None:
        if size > budget:
            raise ContentError(f"The subcharts unpack to over {_MOST_BYTES >> 20} MiB, which is Helm's limit.")

    def unpack(path: str, content: bytes) -> dict[str, bytes]:
        """Helm reads the archive itself, and would install what it finds before the damage."""
        nonlocal budget
        files, way_out = {}, "run `helm dependency update` and publish the chart again"
        if not content.startswith(tar.GZIP_MAGIC):
            raise ContentError(f"{path} is not a chart archive: it is damaged, or not a gzip file; {way_out}.")
        try:
            with tar.read(io.BytesIO(content), check_size) as archive:
                for member in archive:
                    check_size(member.offset_data + member.size)
                    name = posixpath.normpath(member.name.replace("\\", "/").partition("/")[2])
                    if (member.issym() or member.islnk()) and packing.decides_objects(name):
                        raise ContentError(
                            f"{path} holds the link {name!r}, which Helm would read as an empty file; "
                            "pack it with `helm package`."
                        )
                    if member.isreg() and matters(name) and (file := archive.extractfile(member)):
                        files[name] = b"".join(iter(partial(file.read, 1 << 20), b""))
        except tar.Damaged as error:
            raise ContentError(f"{path} is damaged or incomplete: {error}; {way_out}.") from error
        budget -= archive.offset
        return files

    def build(path: str, files: dict[str, bytes]) -> Chart:
        if path.count("charts/") > _DEEPEST:
            raise ContentError(f"The subcharts are nested over {_DEEPEST} deep, at {path}.")
        below: dict[str, dict[str, bytes]] = {}
        for name in [name for name in files if name.startswith("charts/")]:
            subchart, _, rest = name.removeprefix("charts/").partition("/")
            content = files.pop(name)
            if not subchart.startswith(("_", ".")) and (rest or subchart.endswith(".tgz")):
                below.setdefault(subchart, {}).update({rest: content} if rest else unpack(path + name, content))
        built = [build(f"{path}charts/{name}/", inner) for name, inner in below.items()]
        return Chart.of(path, files, built, yaml_budget)

    return build("", {name: (folder / name).read_bytes() for name in packing.names(folder, packaged) if matters(name)})


def _matters(name: str) -> bool:
    wanted = ("Chart.yaml", "requirements.yaml", "values.yaml", _SCHEMA, ".tgz")
    return name.endswith(wanted) or "crds" in name.split("/")[:-1]
