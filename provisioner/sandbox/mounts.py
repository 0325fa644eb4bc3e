"""The node's view of the file system: the host's, read-only, with its own /run, /tmp, /var/lib and /var/log."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from provisioner import binaries
from provisioner.sandbox import cgroups, linux
from provisioner.sandbox.layout import TOOLS, NodeFiles
from provisioner.sandbox.linux import BIND, READ_ONLY, RECURSIVE, REMOUNT, mount

# The kubelet insists on these, and they are the whole machine's. It reads them from plain files instead.
KUBELET_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def arrange(sandbox: Path, files: NodeFiles, hierarchies: list[cgroups.Hierarchy]) -> None:
    mount("", "/", flags=RECURSIVE | linux.PRIVATE)  # First, so that nothing below reaches the host.
    mount("proc", "/proc", "proc")
    _files(sandbox, files)
    _sysfs(hierarchies)
    _sysctls()
    resolver = Path("/etc/resolv.conf").resolve()  # Often a link into /run.
    with suppress(OSError):
        resolver.parent.mkdir(parents=True, exist_ok=True)
        resolver.touch()
    if resolver.exists():
        _cover(resolver, "")
    mount("", "/", flags=RECURSIVE | linux.SHARED)  # For the pods' volumes.


def _files(sandbox: Path, files: NodeFiles) -> None:
    programs: list[str | Path] = [
        sys.prefix,
        sys.base_prefix,
        *sys.path,
        Path(__file__).parents[2],
        binaries.cache_dir(),
    ]
    needed = {path for place in programs for path in (Path(place).absolute(), Path(place).resolve()) if path.is_dir()}
    # Opened now, because the mounts below may hide them.
    handles = {path: os.open(path, os.O_PATH) for path in (*needed, sandbox, files.tools)}
    sources = {path: Path(f"/proc/self/fd/{handle}") for path, handle in handles.items()}
    for entry in linux.mounts():
        if not any(entry.point.is_relative_to(kept) for kept in ("/proc", "/sys", "/dev")):
            with suppress(FileNotFoundError, PermissionError):  # Covered by another mount, or another user's.
                if entry.point.is_mount():
                    mount("", entry.point, flags=REMOUNT | BIND | READ_ONLY)
    mount("tmpfs", "/run", "tmpfs", data="mode=755")
    for point in ("/tmp", "/dev/shm"):
        mount("tmpfs", point, "tmpfs")
    _bind(sources[sandbox] / files.var_lib.relative_to(sandbox), Path("/var/lib"), writable=True)
    _bind(sources[sandbox] / "logs/node", Path("/var/log"), writable=True)
    for path in sorted(needed):
        if not path.exists():
            _bind(sources[path], path, writable=False)
    _bind(sources[sandbox], sandbox, writable=True)
    _bind(sources[files.tools], TOOLS, writable=False)
    for handle in handles.values():
        os.close(handle)
    for folder in ("/run/cdi", "/run/nri", "/var/lib/containerd"):
        Path(folder).mkdir(exist_ok=True)
    if [entry.kind for entry in linux.mounts() if entry.point == Path("/var/lib")][-1] == "overlay":
        mount("tmpfs", "/var/lib/containerd", "tmpfs")  # An overlay cannot hold the containers' overlays.


def _sysfs(hierarchies: list[cgroups.Hierarchy]) -> None:
    """Mounted anew, sysfs shows the node's network devices, and each hierarchy starts at the node's cgroup."""
    aliases = {path: path.readlink() for path in cgroups.ROOT.iterdir() if path.is_symlink()}
    v2 = cgroups.is_v2()
    mount("sysfs", "/sys", "sysfs", READ_ONLY)
    if not v2:
        mount("tmpfs", cgroups.ROOT, "tmpfs", data="mode=755")
    for hierarchy in hierarchies:
        hierarchy.point.mkdir(exist_ok=True)
        mount("cgroup", hierarchy.point, "cgroup" if hierarchy.controllers else "cgroup2", data=hierarchy.controllers)
    for path, target in aliases.items():
        path.symlink_to(target)


def _sysctls() -> None:
    sysctls = Path("/proc/sys")
    _bind(sysctls, sysctls, writable=False)
    _bind(sysctls / "net", sysctls / "net", writable=True)
    for name, value in KUBELET_SYSCTLS.items():
        if (sysctls / name).exists():
            _cover(sysctls / name, f"{value}\n")


def _cover(path: Path, text: str) -> None:
    cover = Path("/run/covers") / path.name
    cover.parent.mkdir(exist_ok=True)
    cover.write_text(text)
    _bind(cover, path, writable=False)


def _bind(source: Path, target: Path, *, writable: bool) -> None:
    if not target.exists():
        target.mkdir(parents=True)
    mount(source, target, flags=BIND)
    mount("", target, flags=REMOUNT | BIND | (0 if writable else READ_ONLY))
