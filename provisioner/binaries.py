"""Programs from conda-forge, downloaded once into the user's cache."""

import asyncio
import fcntl
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from provisioner.api.errors import ProvisionerError

HELM_VERSION = "4.2.0"
KUSTOMIZE_VERSION = "5.8.1"
COSIGN_VERSION = "3.0.4"
GNUPG_VERSION = "2.4.5"
OPENSSH_VERSION = "10.5p1"


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "bundle-provisioner"


def helm(version: str = HELM_VERSION, *, progress: bool = False) -> Path:
    return install(f"helm-{version}", [f"kubernetes-helm={version}"], progress=progress) / "bin" / "helm"


def kustomize() -> Path:
    return install(f"kustomize-{KUSTOMIZE_VERSION}", [f"kustomize={KUSTOMIZE_VERSION}"]) / "bin" / "kustomize"


def cosign() -> Path:
    return install(f"cosign-{COSIGN_VERSION}", [f"cosign={COSIGN_VERSION}"]) / "bin" / "cosign"


def gpg() -> Path:
    return install(f"gnupg-{GNUPG_VERSION}", [f"gnupg={GNUPG_VERSION}"]) / "bin" / "gpg"


def ssh_keygen() -> Path:
    return install(f"openssh-{OPENSSH_VERSION}", [f"openssh={OPENSSH_VERSION}"]) / "bin" / "ssh-keygen"


def install(name: str, packages: list[str], *, progress: bool = False) -> Path:
    """Return a prefix that holds the packages. `name` must change whenever `packages` does."""
    prefix = cache_dir() / "programs" / name
    complete = prefix / ".complete"
    if complete.exists():
        return prefix
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with (prefix.parent / ".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(prefix, ignore_errors=True)
                with ThreadPoolExecutor(1) as thread:  # The caller may be inside an event loop.
                    thread.submit(asyncio.run, _download(packages, prefix, progress)).result()
                complete.touch()
    except Exception as error:  # py-rattler's errors share no base class.
        raise ProvisionerError(f"Cannot get {', '.join(packages)} from conda-forge: {error}") from error
    return prefix


async def _download(packages: list[str], prefix: Path, progress: bool) -> None:
    import rattler  # Large, and needed only on the first run.

    records = await rattler.solve(
        ["conda-forge"],
        packages,
        gateway=rattler.Gateway(cache_dir=cache_dir() / "repodata", show_progress=progress),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=cache_dir() / "packages",
        execute_link_scripts=False,
        show_progress=progress,
    )
