"""CDI files, through which the runtime tells a container, and so our NRI plugin, of its claims."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import yaml

from driver import cpuset, files
from driver.base import DriverError
from driver.cpuset import CpuSet

KIND = "dra.k8s.io/cpu"
VARIABLE = "DRA_CPUSET_"
CDI_VERSION = "0.6.0"  # containerd 1.7 refuses 1.0.0.


def device_id(uid: str) -> str:
    return f"{KIND}=claim-{uid}"


def hinted_claims(environment: Iterable[str]) -> frozenset[str]:
    """The UIDs that a container's variables name. Only a hint: any pod can set them."""
    return frozenset(line[len(VARIABLE) :].partition("=")[0] for line in environment if line.startswith(VARIABLE))


def hinted_cpus(environment: Iterable[str]) -> dict[str, CpuSet]:
    """The same, with the CPUs that each variable lists. They are empty where it is no list."""
    found: dict[str, CpuSet] = {}
    for uid, _, text in (line[len(VARIABLE) :].partition("=") for line in environment if line.startswith(VARIABLE)):
        found[uid] = frozenset()
        with suppress(DriverError):
            found[uid] = cpuset.parse(text)
    return found


class CdiFolder:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder

    def write(self, uid: str, cpus: CpuSet) -> None:
        device = {"name": f"claim-{uid}", "containerEdits": {"env": [f"{VARIABLE}{uid}={cpuset.show(cpus)}"]}}
        spec = {"cdiVersion": CDI_VERSION, "kind": KIND, "devices": [device]}
        files.replace(self._path(uid), json.dumps(spec), durable=False)

    def remove(self, uid: str) -> None:
        self._path(uid).unlink(missing_ok=True)

    def claims(self) -> dict[str, CpuSet]:
        """What the files say, whether we or kubernetes-sigs/dra-driver-cpu wrote them. The newest counts."""
        return {uid: cpus for _, found in self._scan() for uid, cpus in found.items()}

    def keep_only(self, claims: dict[str, CpuSet]) -> None:
        """A reboot empties the folder, and two files that define one device make the runtime refuse both."""
        for uid, cpus in claims.items():
            self.write(uid, cpus)
        ours = set(map(self._path, claims))
        for path, _ in self._scan():
            if path not in ours:
                path.unlink()

    def _scan(self) -> Iterator[tuple[Path, dict[str, CpuSet]]]:
        for path in sorted([*self._folder.glob("*.json"), *self._folder.glob("*.yaml")], key=_written_at):
            with suppress(OSError, yaml.YAMLError, KeyError, TypeError, ValueError, DriverError):  # Another vendor's.
                spec = yaml.load(path.read_bytes(), yaml.CSafeLoader)
                if spec["kind"] == KIND:
                    variables = [line for device in spec["devices"] or [] for line in device["containerEdits"]["env"]]
                    pairs = [line.removeprefix(VARIABLE).split("=") for line in variables if line.startswith(VARIABLE)]
                    yield path, {uid: cpuset.parse(text) for uid, text in pairs}

    def _path(self, uid: str) -> Path:
        """As upstream names it, which can then replace and remove it if the node goes back."""
        return self._folder / f"dra.k8s.io-cpu_claim-{uid}.json"


def _written_at(path: Path) -> int:
    with suppress(OSError):  # Another vendor may just have removed it.
        return path.stat().st_mtime_ns
    return 0
