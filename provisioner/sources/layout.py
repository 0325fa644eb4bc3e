"""Which of a source's files a bundle takes. Only those are in its digest, so a change of others upgrades nothing."""

import io
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

from provisioner.api import kubeyaml
from provisioner.api.errors import ContentError
from provisioner.api.names import HELM_CLASS, KUSTOMIZE_CLASS, Object
from provisioner.api.spec import Spec
from provisioner.api.values import Layer
from provisioner.formats import chart, metadata, values_files
from provisioner.formats.kustomize import build, reach
from provisioner.formats.source_files import Folder, SourceFiles, is_file, joined, only_folder
from provisioner.sources import workers
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.tree import Tree

_MOST_LIBRARIES = 256


@dataclass(frozen=True)
class Layout:
    """The parts of a spec, besides its source, that decide which files the bundle takes."""

    is_overlay: bool = False
    values_files: tuple[str, ...] = ()

    @classmethod
    def of(cls, spec: Spec) -> "Layout":
        kind = spec.provisioner_class_name
        return cls(kind == KUSTOMIZE_CLASS, spec.config.values_files if kind == HELM_CLASS else ())


ONE_FOLDER = Layout()


class Repository(SourceFiles, Protocol):
    def copy(self, folder: str, into: str) -> None:
        """Into the tree that is being filled."""


@dataclass
class Selection:
    """Fills a tree, and notes what else the snapshot needs."""

    layout: Layout
    directory: str = ""
    values: tuple[Layer, ...] = ()
    fault: str = ""

    def from_repository(self, files: Repository, directory: str, tree: Tree) -> None:
        if self.layout.is_overlay:
            found = files.find(directory)
            self.overlay(files, found.path if found else directory, tree)
            return
        folder = _chart_in(files, directory)
        if libraries := _libraries(files, folder, directory) if folder is not None else []:
            self.directory = directory
            for place in _outermost([directory, *(path for path in libraries if _is_chart(files, path))]):
                files.copy(place, place)
        else:
            files.copy(directory, "")
        self.read_values(files, folder)

    def overlay(self, files: SourceFiles, start: str, tree: Tree) -> None:
        try:
            for name, content in build.tree(reach.reach(files, start)).items():
                tree.add(name, io.BytesIO(content))
        except ContentError as error:
            self.fault = str(error)

    def read_values(self, files: SourceFiles, folder: str | None) -> None:
        try:
            if folder is not None:  # Otherwise loading says that there is no chart.
                self.values = values_files.read(files, folder, self.layout.values_files)
        except ContentError as error:
            self.fault = str(error)

    def onto(self, snapshot: Snapshot) -> Snapshot:
        return replace(snapshot, directory=self.directory, values=self.values, fault=self.fault)


async def select(whole: Snapshot, layout: Layout, context: Context) -> Snapshot:
    """For a source that arrives whole, as all but git do."""
    if layout == ONE_FOLDER:
        return whole
    selection = Selection(layout)
    async with context.cache.hold(whole.digest) as root:
        files = Folder(root)
        if layout.is_overlay:
            digest = await context.cache.store(partial(selection.overlay, files, only_folder(files, "") or ""))
            return selection.onto(replace(whole, digest=digest, fetched=whole))
        await workers.run(lambda: selection.read_values(files, _chart_in(files, "")))
    return selection.onto(whole)


async def with_content_digest(built: Snapshot, packaged: bool, context: Context) -> Snapshot:
    if not built.values:
        return built
    key = "content", built.digest, packaged, hash(built.values)
    if not (digest := context.shared.recall(key)):
        async with context.cache.hold(built.digest) as root:
            folder = chart.folder_in(root) or root
            digest = await workers.run(partial(values_files.digest, folder, packaged, built.values))
        context.shared.remember(key, digest)
    return replace(built, content=digest)


def _chart_in(files: SourceFiles, directory: str) -> str | None:
    if _is_chart(files, directory):
        return directory
    with suppress(ContentError):  # Copying the folder reports it.
        if (inner := only_folder(files, directory)) and _is_chart(files, inner):
            return inner
    return None


def _is_chart(files: SourceFiles, folder: str) -> bool:
    with suppress(ContentError):
        return is_file(files, posixpath.join(folder, "Chart.yaml"))
    return False


def _libraries(files: SourceFiles, top: str, directory: str) -> list[str]:
    """Where file:// addresses lead outside `directory`. Building the chart reports the wrong ones."""
    charts = [top]
    for folder in charts:
        documents = (_document(files, posixpath.join(folder, name)) for name in metadata.FILES)
        for dependency in metadata.Metadata.of(*documents).dependencies:
            address = dependency.repository
            path = joined(folder, address.removeprefix("file://")) if address.startswith("file://") else None
            if path is None or path in charts or len(charts) > _MOST_LIBRARIES:
                continue
            if _is_inside(path, folder) or not _is_vendored(files, folder, dependency.name):
                charts.append(path)
    return [path for path in charts if not _is_inside(path, directory)]


def _is_vendored(files: SourceFiles, folder: str, name: str) -> bool:
    with suppress(ContentError):
        if (found := files.find(charts := posixpath.join(folder, "charts"))) and found.is_folder:
            return any(re.fullmatch(rf"{re.escape(name)}(-v?\d+\.\d+.*\.tgz)?", held) for held in files.names(charts))
    return False


def _document(files: SourceFiles, path: str) -> Object | None:
    with suppress(ContentError, ValueError):
        return kubeyaml.load_as_written(files.read(path)) if is_file(files, path) else None
    return None


def _is_inside(path: str, folder: str) -> bool:
    return not folder or f"{path}/".startswith(f"{folder}/")


def _outermost(folders: list[str]) -> list[str]:
    return [path for path in folders if not any(path != other and _is_inside(path, other) for other in folders)]
