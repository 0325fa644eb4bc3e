"""Unpacks a tar archive, compressed with gzip or not, into a `Tree`."""

import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from provisioner.api.errors import SourceError
from provisioner.formats import tar as tar_format
from provisioner.sources import workers
from provisioner.sources.cache import Cache
from provisioner.sources.limits import Limits
from provisioner.sources.tree import Tree, normalise

_OTHER_COMPRESSIONS = {b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}


async def store(archive: Path, origin: str, cache: Cache) -> str:
    """Unpack it into the cache, and return the digest. An error begins with `origin`."""
    try:
        return await cache.store(partial(unpack, archive))
    except SourceError as error:
        raise SourceError(f"{origin}: {error}") from error


def unpack(archive: Path, tree: Tree) -> None:
    with open_tar(archive, tree.limits) as tar:
        for member in members(tar, tree.limits):
            add_member(tar, member, tree)


def members(tar: tarfile.TarFile, limits: Limits) -> Iterator[tarfile.TarInfo]:
    size = folders = 0
    for member in tar:
        workers.checkpoint()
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
def open_tar(archive: Path, limits: Limits, *, needs_end: bool = True) -> Iterator[tarfile.TarFile]:
    """It raises at the end of the block if the archive was not whole."""

    def check_size(inflated: int) -> None:
        workers.checkpoint()
        limits.check_unpacked(inflated - 4096 * limits.files)  # Headers and padding are no part of the files.

    with archive.open("rb") as file:
        head = file.read(512)
        file.seek(0)
        if not head.startswith(tar_format.GZIP_MAGIC) and head[257:262] != b"ustar":
            raise SourceError(f"the answer is {_describe(head)}, not a .tgz archive; use the archive's own URL.")
        try:
            with tar_format.read(file, check_size, needs_end=needs_end) as tar:
                yield tar
        except tar_format.Damaged as error:
            raise SourceError(f"the archive is damaged or incomplete: {error}; publish it again.") from error


def _describe(head: bytes) -> str:
    text = head.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if text.startswith((b"<!doctype html", b"<html", b"<head", b"<body")):
        return "an HTML page"
    if text.startswith(b"pk\x03\x04"):
        return "a zip file"
    if text.startswith(b"apiversion:"):
        return "a YAML file"
    for magic, name in _OTHER_COMPRESSIONS.items():
        if head.startswith(magic):
            return f"compressed with {name}"
    return "damaged or of an unknown format" if head else "empty"
