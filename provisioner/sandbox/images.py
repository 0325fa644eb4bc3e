"""What is in the node's images: busybox, the pause image, and the project's own."""

import importlib.util
import re
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from provisioner import assets, binaries
from provisioner.sandbox import debian
from provisioner.sandbox.cache import cached
from provisioner.sandbox.oci import Image, Layer, write_layer

BUSYBOX = "localhost/busybox:1"
PAUSE = "localhost/pause:1"

_PUBLIC_BUSYBOX = "docker.io/library/busybox:1"  # So that a sample runs both here and on a real cluster.
_FORMAT = 1  # Raise it when a cached layer is filled differently.
_DISTRIBUTION = "bundle-provisioner"
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_SITE = f"usr/local/lib/python{_PYTHON}/site-packages"
_PATH = "PATH=/usr/local/bin:/bin"
_ONLY_FOR_DOWNLOADS = "py-rattler"
_UNUSED_BY_PYTHON = [
    *("*.a", "*.o", "*.sh", "pkgconfig", "cmake", "config-3*", "libpython*"),
    *("site-packages", "test", "idlelib", "ensurepip", "lib2to3", "pydoc_data", "turtledemo", "_test*"),
    *("tkinter", "_tkinter*", "tcl*", "tk*", "itcl*", "tdbc*", "thread[0-9]*", "libtcl*", "libtk*"),
    *("sqlite3*", "_sqlite3*", "libsqlite*", "icu", "libicu*", "terminfo"),
    *("libstdc++*", "libgcc*", "libgomp*", "lib*san.so*", "libquadmath*", "libitm*"),
]


def project_image() -> str:
    return assets.local_image()


def build(packages: Path, folder: Path, *, progress: bool) -> list[Image]:
    """Only the project's own code is packed anew, into `folder`."""
    python = binaries.install(f"python-{_PYTHON}", [f"python={_PYTHON}"], progress=progress)
    helm = binaries.helm(progress=progress)
    needed = _dependencies()
    versions = [(distribution.name, distribution.version) for distribution in needed]
    base = _cached("busybox", packages.name, lambda layer: _busybox(layer, debian.busybox(packages / "tools")))
    layers = [
        base,
        _cached("runtime", (packages.name, python, helm), lambda layer: _runtime(layer, packages, python, helm)),
        _cached("dependencies", (packages.name, _PYTHON, versions), lambda layer: _libraries(layer, needed)),
        write_layer(folder, _project),
    ]
    environment = [_PATH, "HOME=/tmp", "PYTHONUNBUFFERED=1", "SSL_CERT_FILE=/usr/local/ssl/cacert.pem"]
    return [
        Image(PAUSE, [base], {"Env": [_PATH], "Entrypoint": ["sleep", str(2**31 - 1)], "User": "65535:65535"}),
        *(Image(name, [base], {"Env": [_PATH], "Cmd": ["sh"]}) for name in (BUSYBOX, _PUBLIC_BUSYBOX)),
        Image(project_image(), layers, {"Env": environment, "Entrypoint": ["provisioner"], "User": "65532:65532"}),
    ]


def _cached(name: str, inputs: object, fill: Callable[[Layer], None]) -> Path:
    def write(folder: Path) -> None:
        write_layer(folder, fill)

    return next(cached(name, (_FORMAT, inputs), write).iterdir())


def _busybox(layer: Layer, program: Path) -> None:
    layer.copy("bin/busybox", program)
    for name in subprocess.run([program, "--list"], capture_output=True, text=True, check=True).stdout.split():
        if name != "busybox":
            layer.link(f"bin/{name}", "busybox")
    layer.link("usr/bin/env", "/bin/busybox")
    layer.folder("tmp", 0o1777)
    layer.folder("root", 0o700)
    layer.folder("run")
    layer.link("var/run", "../run")
    layer.write("etc/passwd", b"root:x:0:0::/root:/bin/sh\nnonroot:x:65532:65532::/tmp:/bin/sh\n")
    layer.write("etc/group", b"root:x:0:\nnonroot:x:65532:\n")


def _runtime(layer: Layer, packages: Path, python: Path, helm: Path) -> None:
    for name in ("lib", "lib64"):  # Debian 12's packages use both places, and Debian 13's rely on the links.
        layer.folder(f"usr/{name}")
        layer.link(name, f"usr/{name}")
        for source in (packages / "libc" / name, packages / "libc/usr" / name):
            if source.is_dir():
                layer.copy_tree(f"usr/{name}", source, skip=["gconv"])
    layer.copy_tree("usr/local/lib", python / "lib", skip=_UNUSED_BY_PYTHON)
    layer.copy("usr/local/ssl/cacert.pem", python / "ssl/cacert.pem")
    layer.copy("usr/local/bin/python3", python / "bin/python3")
    layer.link("usr/local/bin/python", "python3")
    layer.copy("usr/local/bin/helm", helm)


def _dependencies() -> list[metadata.Distribution]:
    """The project's installed requirements, and theirs. One that is missing is for another platform or Python."""
    found: dict[str, metadata.Distribution] = {}
    pending = [(_DISTRIBUTION, "")]
    for name, extra in pending:
        with suppress(metadata.PackageNotFoundError):
            distribution = metadata.distribution(name)
            found[distribution.name] = distribution
            for requirement in distribution.requires or []:
                parts = re.match(r"([\w.-]+)\s*(?:\[(.*?)\])?", requirement)
                only_for = re.findall(r"""extra\s*==\s*["'](.+?)["']""", requirement)
                if parts and parts[1] != _ONLY_FOR_DOWNLOADS and (not only_for or extra in only_for):
                    wanted = [(parts[1], its_extra.strip()) for its_extra in (parts[2] or "").split(",")]
                    pending.extend(pair for pair in wanted if pair not in pending)
    return [found[name] for name in sorted(found) if name != _DISTRIBUTION]


def _libraries(layer: Layer, distributions: list[metadata.Distribution]) -> None:
    for distribution in distributions:
        for file in distribution.files or []:
            if not {"..", "__pycache__", "tests"} & set(file.parts) and file.suffix not in (".pyi", ".pyx", ".c", ".h"):
                layer.copy(f"{_SITE}/{file}", Path(file.locate()))


def _project(layer: Layer) -> None:
    distribution = metadata.distribution(_DISTRIBUTION)
    scripts = distribution.entry_points.select(group="console_scripts")
    for package in sorted({script.module.partition(".")[0] for script in scripts}):
        if (spec := importlib.util.find_spec(package)) and spec.origin:
            layer.copy_tree(f"{_SITE}/{package}", Path(spec.origin).parent, skip=["_data"])
    for folder in (assets.BUNDLES, assets.CONFIG):
        layer.copy_tree(f"{_SITE}/provisioner/_data/{folder.name}", folder)
    information = f"{_SITE}/{_DISTRIBUTION.replace('-', '_')}-{distribution.version}.dist-info"
    for name in ("METADATA", "entry_points.txt"):
        layer.write(f"{information}/{name}", (distribution.read_text(name) or "").encode())
    for script in scripts:
        text = (
            f"#!/usr/local/bin/python3\nfrom {script.module} import {script.attr}\nraise SystemExit({script.attr}())\n"
        )
        layer.write(f"usr/local/bin/{script.name}", text.encode(), executable=True)
