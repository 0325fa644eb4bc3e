"""Debian packages, unpacked into the cache. apt runs on private state, so the host's packages and lists stay."""

import os
import platform
import subprocess
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

from provisioner.api.errors import ProvisionerError
from provisioner.sandbox.cache import cached

RELEASES = ("bookworm", "trixie")
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_TOOLS = ["runc", "containernetworking-plugins", "nftables", "iptables", "busybox-static"]
_C_LIBRARIES = ["libc6", "libgcc-s1", "libstdc++6"]
# The install script of iptables would make these.
_LINKS = [f"{name}{suffix}" for name in ("iptables", "ip6tables") for suffix in ("", "-save", "-restore")]
# Debian 12's own containerd has neither CDI nor NRI, and this one runs there unchanged.
_CONTAINERD_RELEASE = "trixie"


def release() -> str:
    try:
        return platform.freedesktop_os_release().get("VERSION_CODENAME", "")
    except OSError:
        return ""


def packages() -> Path:
    """A folder with `tools`, which run on the host's C library, and `libc`, which is for images."""
    inputs = (release(), platform.machine(), _TOOLS, _C_LIBRARIES, _LINKS, _CONTAINERD_RELEASE)
    return cached("debian", inputs, _download)


def package(name: str) -> Path:
    """A folder with the files of one package, without those that it depends on."""

    def download(target: Path) -> None:
        with TemporaryDirectory(dir=target) as work:
            _Apt(Path(work) / release(), release()).unpack([name], target)

    return cached(name, (release(), platform.machine()), download)


def program(name: str) -> Path:
    """The package's program of the same name. It finds its libraries by itself, even with an empty environment."""

    def download(target: Path) -> None:
        with TemporaryDirectory(dir=target) as work:
            apt = _Apt(Path(work) / release(), release())
            apt.unpack([name, *apt.libraries([name]), "patchelf"], target)

    def link(target: Path) -> None:
        options = ["--force-rpath", "--set-rpath", library_path(root), "--output", str(target / name)]
        _run(f"{root}/usr/bin/patchelf", *options, f"{root}/usr/bin/{name}")

    root = cached(f"{name}-libraries", (release(), platform.machine()), download)
    return cached(f"{name}-program", root, link) / name


def library_path(root: Path) -> str:
    """Where the libraries of the packages in `root` are, as LD_LIBRARY_PATH writes it."""
    return ":".join(f"{root}/{folder}/{sysconfig.get_config_var('MULTIARCH')}" for folder in ("usr/lib", "lib"))


def bootstrap(target: Path, names: list[str]) -> None:
    """Install a minimal system of the host's release, with these packages, into `target`."""
    root = package("debootstrap")
    with TemporaryDirectory(dir=target.parent) as work:
        mirror = _Apt(Path(work) / release(), release()).mirror
    script = ["env", f"DEBOOTSTRAP_DIR={root}/usr/share/debootstrap", f"{root}/usr/sbin/debootstrap"]
    options = ["--variant=minbase", f"--include={','.join(names)}", f"--keyring={KEYRING}"]
    # In a mount namespace, so that an interrupted run leaves no /proc mounted in the folder.
    _run("unshare", "--mount", *script, *options, release(), str(target), mirror)


def busybox(tools: Path) -> Path:
    return next(path for path in (tools / "usr/bin/busybox", tools / "bin/busybox") if path.exists())


def _download(target: Path) -> None:
    with TemporaryDirectory(dir=target) as work:
        own = _Apt(Path(work) / release(), release())
        own.unpack([*_TOOLS, *own.libraries(_TOOLS)], target / "tools")
        own.unpack(_C_LIBRARIES, target / "libc")
        newer = own if release() == _CONTAINERD_RELEASE else _Apt(Path(work) / "newer", _CONTAINERD_RELEASE)
        newer.unpack(["containerd"], target / "tools")
    for name in _LINKS:
        (target / "tools/usr/sbin" / name).symlink_to("xtables-nft-multi")


class _Apt:
    def __init__(self, folder: Path, suite: str) -> None:
        self._folder = folder
        for name in ("lists/partial", "archives/partial", "empty"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        settings = {
            "Dir::State": folder,
            "Dir::State::lists": folder / "lists",
            "Dir::State::status": folder / "status",
            "Dir::Cache": folder,
            "Dir::Log": folder,
            "Dir::Etc::sourcelist": folder / "sources.list",
            "Dir::Etc::sourceparts": folder / "empty",
            "Dir::Etc::preferences": folder / "status",
            "Dir::Etc::preferencesparts": folder / "empty",
            "APT::Default-Release": "",
            "APT::Sandbox::User": "root",  # apt's own user cannot write to the cache.
            "Acquire::Languages": "none",
            "Acquire::IndexTargets::deb::DEP-11::DefaultEnabled": "false",
        }
        # The host's proxy and credentials still apply, but not its hooks, which write to the host.
        lines = [f"#clear APT::Update::{hook};" for hook in ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success")]
        lines += [f'{key} "{value}";' for key, value in settings.items()]
        (folder / "apt.conf").write_text("\n".join(lines) + "\n")
        self.mirror = self._update(suite)

    def libraries(self, names: list[str]) -> list[str]:
        plan = self._get("install", "--simulate", "--no-install-recommends", *names)
        needed = [line.split()[1] for line in plan.splitlines() if line.startswith("Inst ")]
        return [name for name in needed if name.startswith("lib") and name not in _C_LIBRARIES]

    def unpack(self, names: list[str], target: Path) -> None:
        self._get("download", *names)
        for package in self._folder.glob("*.deb"):
            _run("dpkg-deb", "--extract", str(package), str(target))
            package.unlink()

    def _update(self, suite: str) -> str:
        problem = ProvisionerError(f"apt has no source for Debian {release()} main; add one under /etc/apt.")
        for mirror in _mirrors():  # Another vendor's source may use the same suite name; the keyring tells.
            (self._folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror} {suite} main\n")
            try:
                self._get("update", "--error-on=any")
                return mirror
            except ProvisionerError as error:
                problem = error
        raise problem

    def _get(self, *arguments: str) -> str:
        return _run("apt-get", "-c", str(self._folder / "apt.conf"), *arguments, cwd=self._folder)


def _mirrors() -> list[str]:
    listing = _run("apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)")
    rows = [line.split() for line in listing.splitlines()]
    suites = (release(), "stable", "oldstable")
    return list(dict.fromkeys(row[0] for suite in suites for row in rows if row[1:] == [suite, "main"]))


def _run(*argv: str, cwd: Path | None = None) -> str:
    result = subprocess.run(argv, cwd=cwd, env={**os.environ, "LC_ALL": "C"}, capture_output=True, text=True)
    if result.returncode:
        raise ProvisionerError(
            f"Cannot get Debian's packages: {argv[0]} says: {result.stderr.strip() or result.stdout[-500:]}\n"
            "Check that `apt-get update` works, and that debian-archive-keyring is up to date."
        )
    return result.stdout
