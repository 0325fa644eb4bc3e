"""Writes a source's files into a folder, within the limits. Every source goes through here.

No link is ever created on disk: one that stays inside the tree becomes a copy, and any other is refused.
"""

import hashlib
import json
from pathlib import Path
from typing import IO

from provisioner.api.errors import SourceError
from provisioner.formats.source_files import is_clutter
from provisioner.sources import workers
from provisioner.sources.limits import Limits

_MOST_HOPS = 32


class Tree:
    def __init__(self, root: Path, limits: Limits) -> None:
        self.root = root
        self.size = 0
        self.sizes: dict[str, int] = {}  # Of each file, as it was written.
        self.limits = limits
        self._entries = 0
        self._hashes: dict[str, str] = {}
        self._links: dict[str, str] = {}

    def __contains__(self, name: str) -> bool:
        return normalise(name) in self._hashes

    def add(self, name: str, content: IO[bytes]) -> None:
        path = self._admit(name)
        if path is None:
            return
        target, digest = self.root / path, hashlib.sha256()
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("wb") as file:
                while chunk := content.read(1 << 20):
                    workers.checkpoint()
                    self.size += len(chunk)
                    self.limits.check_unpacked(self.size)
                    digest.update(chunk)
                    file.write(chunk)
                self.sizes[path] = file.tell()
        except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
            raise SourceError(f"the path {name!r} is used both for a file and for a folder.") from error
        self._hashes[path] = digest.hexdigest()

    def link(self, name: str, target: str) -> None:
        """`target` is relative to the link's folder."""
        if path := self._admit(name):
            self._links[path] = target

    def finish(self) -> str:
        """Replace the links with copies, and return a digest of the names and contents alone."""
        for path in self._links:
            self._copy(self._resolve(path), path, depth=0)
        listing = json.dumps(sorted(self._hashes.items()))
        return "sha256:" + hashlib.sha256(listing.encode()).hexdigest()

    def _admit(self, name: str) -> str | None:
        workers.checkpoint()
        path = normalise(name)
        self._entries += 1
        self.limits.check_files(self._entries)
        return None if any(map(is_clutter, path.split("/"))) else path

    def _resolve(self, link: str) -> str:
        done: list[str] = []
        todo, hops = link.split("/"), 0
        while todo:
            part = todo.pop(0)
            if part == ".." and done:
                done.pop()
            elif part == ".." or (target := self._links.get("/".join([*done, part]), "")).startswith("/"):
                raise SourceError(f"the link {link!r} points outside the bundle, to {self._links[link]!r}.")
            elif target:
                todo, hops = target.split("/") + todo, hops + 1
                if hops > _MOST_HOPS:
                    raise SourceError(f"the link {link!r} is part of a loop.")
            elif part not in ("", "."):
                done.append(part)
        return "/".join(done)

    def _copy(self, source: str, destination: str, depth: int) -> None:
        workers.checkpoint()
        if depth > _MOST_HOPS or not source or destination.startswith(f"{source}/"):
            raise SourceError(f"the link {destination!r} is part of a loop.")
        if source in self._hashes:
            with (self.root / source).open("rb") as content:
                self.add(destination, content)
            return
        inside = [path for path in (*self._hashes, *self._links) if path.startswith(f"{source}/")]
        if not inside:
            raise SourceError(f"the link {destination!r} points to {source!r}, which is not in the bundle.")
        for path in inside:
            self._copy(self._resolve(path), destination + path.removeprefix(source), depth + 1)


def normalise(name: str) -> str:
    parts = [part for part in name.replace("\\", "/").split("/") if part not in ("", ".")]
    if name.startswith(("/", "\\")) or ".." in parts:
        raise SourceError(f"the path {name!r} points outside the bundle.")
    if "\0" in name or any(len(part.encode(errors="replace")) > 255 for part in parts) or len(name) > 2048:
        raise SourceError(f"the path {name[:100]!r} is not a valid file name.")
    return "/".join(parts)
