"""Follows a kustomization to every file that kustomize would read, and refuses what is remote or outside the source."""

import json
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from provisioner.api import kubeyaml, manifests, yaml_limits
from provisioner.api.decoding import decode
from provisioner.api.errors import ContentError
from provisioner.api.names import Object
from provisioner.api.yaml_limits import MOST_CHARACTERS, Budget
from provisioner.formats.kustomize import fields, scan
from provisioner.formats.kustomize.fields import FILE_NAMES, Mention, Role
from provisioner.formats.source_files import SourceFiles, absence, is_file, joined

MOST_PATHS = 20_000
_DEEPEST = 64
_URL = re.compile(r"\s*(git::|https?:|[a-z][a-z0-9+.-]*://)", re.IGNORECASE)
# kustomize clones these, unless there is a file of that name.
_REPOSITORY = re.compile(r"[a-z][a-z0-9-]*@|github\.com[/:]", re.IGNORECASE)
_HOST = re.compile(r"[\w-]+(\.[\w-]+)*\.(com|org|io|net|dev)/")
_MERGE_KEY = re.compile(rb"<<[\"']?\s*:|!!merge")


class Settings(NamedTuple):
    """A kustomization, or a plugin's configuration."""

    where: str
    folder: str  # Its paths start here.
    body: Object


@dataclass
class Reached:
    start: str
    is_generated: bool = False  # The folder had no kustomization.
    files: dict[str, bytes] = field(default_factory=dict)
    manifests: set[str] = field(default_factory=set)  # Those of the files that hold objects.
    patches: set[str] = field(default_factory=set)  # And those that hold other YAML.
    settings: list[Settings] = field(default_factory=list)


def reach(files: SourceFiles, start: str) -> Reached:
    """Raises ContentError. Paths are from the source's root."""
    walk = _Walk(files, start)
    if _kustomization_in(files, start):
        walk.visit(start, ())
    else:
        walk.generate()
    return walk.reached


def _kustomization_in(files: SourceFiles, folder: str) -> str | None:
    present = [path for name in FILE_NAMES if is_file(files, path := posixpath.join(folder, name))]
    if present[1:]:
        raise ContentError(f"{' and '.join(present)} are in one folder; remove all but one.")
    return present[0] if present else None


class _Walk:
    def __init__(self, files: SourceFiles, start: str) -> None:
        self.reached = Reached(start)
        self._files = files
        self._visited: set[tuple[str, str | None]] = set()
        self._budget = Budget()
        self._paths = self._size = 0

    def generate(self) -> None:
        start = self.reached.start
        place = f"{start}/" if start else "The source's root"
        if is_file(self._files, posixpath.join(start, "Chart.yaml")):
            raise ContentError(f"{place} is a Helm chart, and has no kustomization; use the class core-rukpak-io-helm.")
        listed = scan.resources(self._files, start, self._count)
        if not listed:
            raise ContentError(f"{place} has no kustomization.yaml and no .yaml or .yml file; check the path.")
        self.reached.is_generated = True
        self._write(start, {"resources": [f"./{path}" for path in listed]})
        for path in listed:
            self._follow(place, start, Mention("", f"./{path}", Role.RESOURCE), (start,))

    def visit(self, folder: str, chain: tuple[str, ...], user: str | None = None) -> None:
        """With a `user`, the folder holds plugins for the kustomization there, and their paths start from that."""
        if (folder, user) in self._visited:
            return
        self._visited.add((folder, user))
        file = _kustomization_in(self._files, folder)
        assert file
        kustomization = self._kustomization(file)
        self.reached.settings.append(Settings(file, folder, kustomization))
        if user is not None:
            fields.require_only_listing(file, kustomization)
        for mention in fields.in_kustomization(file, kustomization):
            self._follow(file, folder, mention, (*chain, folder), user)

    def _kustomization(self, file: str) -> Object:
        documents = self._parse(file, self._take(file, Role.YAML))
        if len(documents) != 1 or not isinstance(documents[0], dict):
            raise ContentError(f"{file} must hold one YAML mapping, such as `resources: [deployment.yaml]`.")
        if ".toolkit.fluxcd.io/" in str(documents[0].get("apiVersion")):
            raise ContentError(f"{file} is an object of Flux, and not kustomize's file; give it another name.")
        return documents[0]

    def _follow(
        self, file: str, folder: str, mention: Mention, chain: tuple[str, ...], user: str | None = None
    ) -> None:
        self._count()
        where, role = f"{file}: {mention.field}" if mention.field else file, mention.role
        text = mention.text.partition("=")[2] if role is Role.DATA and "=" in mention.text else mention.text
        # What looks inline is checked too, since kustomize takes it for a path if it cannot parse it.
        if _URL.match(text) or _URL.match(mention.text):
            raise _remote(where)
        if (path := joined(folder, text)) is None:
            shown = "this" if "\n" in text else repr(text[:200])
            raise ContentError(f"{where}: {shown} is outside the source; use a relative path that stays inside it.")
        if role in (Role.PLUGIN, Role.PATCH) and fields.is_inline(text):
            if role is Role.PLUGIN:
                self._plugins(where, text.encode(), folder, chain)
            return
        try:
            found = self._files.find(path)
        except ContentError as error:
            raise ContentError(f"{where}: {error}") from None
        if (_REPOSITORY.match(text) and not (found and not found.is_folder)) or (not found and _HOST.match(text)):
            raise _remote(where)
        if not found:
            raise ContentError(f"{where}: {absence(self._files, path)}.")
        user = folder if role is Role.PLUGIN else user
        if found.is_folder and role in (Role.RESOURCE, Role.PLUGIN):
            self._enter(where, path, found.path, chain, user)
        elif found.is_folder:
            raise ContentError(f"{where}: {path or '.'} is a folder; name a file.")
        elif user is not None:
            self._plugins(path, self._take(path, role), user, chain)
        else:
            self._take(path, role)
            if role is Role.RESOURCE:
                self.reached.manifests.add(path)
            elif role in (Role.PATCH, Role.YAML):
                self.reached.patches.add(path)

    def _enter(self, where: str, path: str, real: str, chain: tuple[str, ...], user: str | None) -> None:
        if real in chain:
            raise ContentError(f"{where}: {path or '.'} includes itself; break the cycle.")
        if len(chain) > _DEEPEST:
            raise ContentError(f"{where}: the kustomizations are nested over {_DEEPEST} deep; use fewer.")
        if not (file := _kustomization_in(self._files, real)):
            raise ContentError(f"{where}: {path or '.'}/ has no kustomization.yaml; add one, or list its files.")
        self.visit(real, chain, user)
        if real != path:  # A link. The paths in its kustomization start from where that really is.
            target = [posixpath.relpath(f"/{real}", f"/{path}")]
            is_component = self._kustomization(file).get("kind") == "Component"
            self._write(path, {"kind": "Component", "components": target} if is_component else {"resources": target})

    def _plugins(self, where: str, content: bytes, folder: str, chain: tuple[str, ...]) -> None:
        if _MERGE_KEY.search(content):  # Another parser reads these, which merges in another order.
            raise ContentError(f"{where}: a generator or transformer may not use the key `<<`; write its fields out.")
        for document in self._parse(where, content):
            for configuration in manifests.unlisted(document):
                for mention in fields.in_plugin(where, configuration):
                    self._follow(where, folder, mention, chain)
                self.reached.settings.append(Settings(where, folder, configuration))

    def _parse(self, name: str, content: bytes) -> list[Any]:
        try:
            with yaml_limits.naming(name):
                return [document for document in kubeyaml.load_all(content, self._budget) if document is not None]
        except ValueError as error:
            raise ContentError(f"{name} is not valid YAML: {error}.") from error

    def _take(self, path: str, role: Role) -> bytes:
        if path not in self.reached.files:
            content = self._files.read(path)
            self._size += len(content)
            if self._size > MOST_CHARACTERS:
                limit = f"{MOST_CHARACTERS >> 20} MiB"
                raise ContentError(f"With {path}, kustomize's files are over the limit of {limit}; split the bundle.")
            if role is not Role.DATA:
                with suppress(ValueError):  # kustomize would see only the first document of a file in UTF-16.
                    content = decode(content).encode()
            self.reached.files[path] = content
        return self.reached.files[path]

    def _write(self, folder: str, kustomization: Object) -> None:
        self.reached.files[posixpath.join(folder, FILE_NAMES[0])] = json.dumps(
            kustomization, ensure_ascii=False
        ).encode(errors="replace")

    def _count(self) -> None:
        self._paths += 1
        if self._paths > MOST_PATHS:
            raise ContentError(f"The bundle reaches more paths than the limit of {MOST_PATHS:,}; split it.")


def _remote(where: str) -> ContentError:
    """The address is left out, because it may hold a token."""
    return ContentError(
        f"{where}: remote bases and files are not fetched; commit a copy to the source, or make it a bundle of its own."
    )
