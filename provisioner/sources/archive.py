"""Unpacks a tar archive, compressed with gzip or not, into a `Tree`."""

import gzip
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from provisioner.api.errors import SourceError
from provisioner.sources.limits import MIB, Limits
from provisioner.sources.tree import Tree, normalise


def unpack(archive: Path, tree: Tree) -> None:
    with open_tar(archive, tree.limits) as tar:
        for member in members(tar, tree.limits):
            add_member(tar, member, tree)


def members(tar: tarfile.TarFile, limits: Limits) -> Iterator[tarfile.TarInfo]:
    size = folders = 0
    for member in tar:
        size += member.size
        folders += member.isdir()
        limits.check_unpacked(size)  # From the header, so that a bomb is refused before it is inflated.
        limits.check_files(folders)
        yield member


def add_member(tar: tarfile.TarFile, member: tarfile.TarInfo, tree: Tree) -> None:
    path = normalise(member.name)
    if member.issym():
        tree.link(path, member.linkname)
    elif member.islnk():  # A hard link's target is relative to the archive's root.
        up = "" if member.linkname.startswith("/") else "../" * path.count("/")
        tree.link(path, up + member.linkname)
    elif member.isreg() and (content := tar.extractfile(member)):
        tree.add(path, content)
    elif not member.isdir():
        raise SourceError(f"{member.name!r} is a device or a pipe; a bundle holds only files.")


@contextmanager
def open_tar(archive: Path, limits: Limits) -> Iterator[tarfile.TarFile]:
    with archive.open("rb") as file:
        head = file.read(512)
        file.seek(0)
        compressed = head.startswith(b"\x1f\x8b")
        if not compressed and head[257:262] != b"ustar":
            raise SourceError(f"the answer is {_describe(head)}, not a .tgz archive; use the archive's own URL.")
        stream = _Bounded(cast(IO[bytes], gzip.GzipFile(fileobj=file)) if compressed else file, limits)
        try:
            with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:") as tar:
                yield tar
            while stream.read(MIB):  # gzip checks its checksum at the end.
                pass
        except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RecursionError) as error:
            raise SourceError(f"the archive is damaged or incomplete: {error}.") from error


def _describe(head: bytes) -> str:
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if text.startswith((b"<!doctype html", b"<html", b"<head", b"<body")):
        return "an HTML page"
    if text.startswith(b"pk\x03\x04"):
        return "a zip file"
    if text.startswith(b"apiversion:"):
        return "a YAML file"
    return "of an unknown format" if head else "empty"


class _Bounded:
    """tarfile reads an extended header whole, whatever size it claims, and headers count toward no limit."""

    def __init__(self, stream: IO[bytes], limits: Limits) -> None:
        self._stream = stream
        self._limits = limits
        self.seek = stream.seek
        self.tell = stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 16 * MIB:
            raise SourceError("the archive has a header of an impossible size.")
        self._limits.check_unpacked(self.tell() - 4096 * self._limits.files)
        return self._stream.read(size)
