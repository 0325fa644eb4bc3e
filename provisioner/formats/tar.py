"""Reads a tar archive whole or not at all, and writes one whose bytes depend only on its files.

tarfile takes a cut, corrupt or zeroed header for the archive's end, and so does Helm in part.
"""

import gzip
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from provisioner.api.errors import ProvisionerError

GZIP_MAGIC = b"\x1f\x8b"

_LARGEST_READ = 16 << 20


class Damaged(Exception):
    """Its text says what is wrong with the archive and where, as a clause."""


@contextmanager
def read(file: IO[bytes], check_size: Callable[[int], None], *, needs_end: bool = True) -> Iterator[tarfile.TarFile]:
    """The archive, with gzip or without. Nothing in it can be trusted until the block has ended without `Damaged`.

    `check_size` is told how many bytes were inflated so far, and raises if they are too many.
    """
    is_compressed = file.read(2) == GZIP_MAGIC
    file.seek(0)
    inflated = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_compressed else file
    stream = _Bounded(inflated, check_size)
    try:
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:") as archive:
            try:
                yield archive
            except ProvisionerError:
                inflated.read(_LARGEST_READ)  # If gzip's checksum is wrong, that explains an odd member.
                raise
            members = archive.getmembers()
            stream.seek(archive.offset)
            _check_end(stream, f"after {members[-1].name[:200]!r}" if members else "at its start", needs_end)
    except EOFError as error:
        raise Damaged("it is cut short, before the end of its gzip data") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Damaged(f"its gzip data is corrupt ({error})") from error
    except (tarfile.TarError, RecursionError, ValueError) as error:
        is_cut = str(error) in ("unexpected end of data", "truncated header", "empty header", "empty file")
        problem = "it is cut short inside a file or its header" if is_cut else f"it is corrupt ({error})"
        raise Damaged(problem) from error


def write(files: Iterable[tuple[str, Path]], output: IO[bytes], level: int) -> None:
    """A .tgz of the files, each under the name beside it. Digests of built charts depend on these very bytes."""
    with (
        gzip.GzipFile("", "wb", level, output, mtime=0) as stream,
        tarfile.open(fileobj=stream, mode="w") as archive,
    ):
        for name, path in files:
            member = tarfile.TarInfo(name)
            member.size = path.stat().st_size
            with path.open("rb") as content:
                archive.addfile(member, content)


def _check_end(stream: "_Bounded", place: str, needs_end: bool) -> None:
    """After the last member come a block of zeros and then only zeros. Reading them also checks gzip's checksum."""
    block = stream.read(tarfile.BLOCKSIZE)
    is_short = len(block) < tarfile.BLOCKSIZE
    if any(block):
        raise Damaged(f"it is cut short inside the header {place}" if is_short else f"the header {place} is corrupt")
    if is_short and needs_end:
        raise Damaged(f"it is cut short {place}, since its end marker is missing")
    while rest := stream.read(1 << 20):
        if rest.strip(b"\0"):
            raise Damaged(f"data follows the end marker {place}, so a block was zeroed or two archives were joined")


class _Bounded:
    """tarfile reads an extended header whole, whatever size it claims, and headers count toward no limit."""

    def __init__(self, stream: IO[bytes], check_size: Callable[[int], None]) -> None:
        self._stream = stream
        self._check_size = check_size
        self.seek = stream.seek
        self.tell = stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LARGEST_READ:
            raise Damaged("it has a header of an impossible size")
        self._check_size(self.tell())
        return self._stream.read(size)
