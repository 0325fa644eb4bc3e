"""How large and how slow a source may be. Each error names the flag that sets the limit."""

from dataclasses import dataclass

from provisioner.api.errors import SourceError

MIB = 1 << 20


@dataclass(frozen=True)
class Limits:
    download_bytes: int = 100 * MIB
    unpacked_bytes: int = 500 * MIB
    files: int = 20_000
    fetch_seconds: float = 120.0
    cache_bytes: int = 1024 * MIB

    def check_download(self, size: int) -> None:
        if size > self.download_bytes:
            raise SourceError(
                f"the download is over the limit of {self.download_bytes / MIB:g} MiB (--max-download-mib)."
            )

    def check_unpacked(self, size: int) -> None:
        if size > self.unpacked_bytes:
            raise SourceError(
                f"the unpacked files are over the limit of {self.unpacked_bytes / MIB:g} MiB (--max-unpacked-mib)."
            )

    def check_files(self, count: int) -> None:
        if count > self.files:
            raise SourceError(f"there are more files than the limit of {self.files:,} (--max-files).")


class Tally:
    """Adds up the downloads of one fetch, because the limit is on their sum."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._size = 0
        self.revision = ""  # The commit, version or image that they are for, once that is known.
        self.keys = ""  # The digest of the keys that they must be signed with.

    def expect(self, size: int) -> None:
        self._limits.check_download(self._size + size)

    def add(self, size: int) -> None:
        self._size += size
        self.expect(0)
