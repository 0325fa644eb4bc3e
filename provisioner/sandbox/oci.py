"""Image layers and OCI archives, written without a container engine."""

import hashlib
import importlib.util
import io
import json
import marshal
import platform
import sys
import tarfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_TYPE = "application/vnd.oci.image"
_UNCHECKED_HASH = (1).to_bytes(4, "little")


class Layer:
    """Everything belongs to root, and every user can read it."""

    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self._folders = {"."}

    def folder(self, name: str, mode: int = 0o755) -> None:
        if name not in self._folders:
            self._folders.add(name)
            self._tar.addfile(self._entry(name, tarfile.DIRTYPE, mode))

    def link(self, name: str, target: str) -> None:
        entry = self._entry(name, tarfile.SYMTYPE, 0o777)
        entry.linkname = target
        self._tar.addfile(entry)

    def write(self, name: str, content: bytes, *, executable: bool = False) -> None:
        entry = self._entry(name, tarfile.REGTYPE, 0o755 if executable else 0o644)
        entry.size = len(content)
        self._tar.addfile(entry, io.BytesIO(content))
        if name.endswith(".py"):
            self._compile(PurePosixPath(name), content)

    def copy(self, name: str, source: Path) -> None:
        self.write(name, source.read_bytes(), executable=bool(source.stat().st_mode & 0o100))

    def copy_tree(self, name: str, source: Path, skip: Sequence[str] = ()) -> None:
        """`skip` holds patterns for the names of files and folders, at any depth."""
        for path in sorted(source.iterdir()):
            if any(path.match(pattern) for pattern in ("__pycache__", *skip)):
                continue
            if path.is_symlink():
                self.link(f"{name}/{path.name}", str(path.readlink()))
            elif path.is_dir():
                self.copy_tree(f"{name}/{path.name}", path, skip)
            else:
                self.copy(f"{name}/{path.name}", path)

    def _compile(self, path: PurePosixPath, source: bytes) -> None:
        """On a read-only root file system, Python would compile every module on every start."""
        try:
            with warnings.catch_warnings(action="ignore"):
                code = compile(source, f"/{path}", "exec", dont_inherit=True, optimize=0)
        except SyntaxError:
            return  # Importing it reports the error.
        header = importlib.util.MAGIC_NUMBER + _UNCHECKED_HASH + importlib.util.source_hash(source)
        self.write(
            f"{path.parent}/__pycache__/{path.stem}.{sys.implementation.cache_tag}.pyc", header + marshal.dumps(code)
        )

    def _entry(self, name: str, kind: bytes, mode: int) -> tarfile.TarInfo:
        self.folder(str(PurePosixPath(name).parent))
        entry = tarfile.TarInfo(name)
        entry.type, entry.mode = kind, mode
        return entry


@dataclass(frozen=True)
class Image:
    name: str
    layers: list[Path]
    config: dict[str, object]


def write_layer(folder: Path, fill: Callable[[Layer], None]) -> Path:
    """The file is named after its SHA-256. It is not compressed, because it never leaves the machine."""
    draft = folder / "draft"
    with tarfile.open(draft, "w") as tar:
        fill(Layer(tar))
    with draft.open("rb") as file:
        return draft.rename(folder / hashlib.file_digest(file, "sha256").hexdigest())


def write_archive(stream: IO[bytes], images: Sequence[Image]) -> None:
    with tarfile.open(fileobj=stream, mode="w|", bufsize=1 << 16) as tar:
        archive = Layer(tar)

        def blob(kind: str, document: dict[str, object]) -> dict[str, object]:
            content = json.dumps(document).encode()
            digest = hashlib.sha256(content).hexdigest()
            archive.write(f"blobs/sha256/{digest}", content)
            return _descriptor(f"{kind}.v1+json", digest, len(content))

        manifests = []
        for image in images:
            layers = [_descriptor("layer.v1.tar", path.name, path.stat().st_size) for path in image.layers]
            config: dict[str, object] = {
                "os": "linux",
                "architecture": ARCHITECTURES[platform.machine()],
                "config": image.config,
                "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
            }
            manifest = {
                "schemaVersion": 2,
                "mediaType": f"{_TYPE}.manifest.v1+json",
                "config": blob("config", config),
                "layers": layers,
            }
            manifests.append({**blob("manifest", manifest), "annotations": {"io.containerd.image.name": image.name}})
        for path in {path for image in images for path in image.layers}:
            tar.add(path, f"blobs/sha256/{path.name}")
        archive.write("oci-layout", b'{"imageLayoutVersion": "1.0.0"}')
        archive.write("index.json", json.dumps({"schemaVersion": 2, "manifests": manifests}).encode())


def _descriptor(kind: str, digest: str, size: int) -> dict[str, object]:
    return {"mediaType": f"{_TYPE}.{kind}", "digest": f"sha256:{digest}", "size": size}
