"""The node's cgroup in each hierarchy. A file lists them, so that they can be removed after a crash."""

import json
import os
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from provisioner.api.errors import ProvisionerError
from provisioner.sandbox import linux

ROOT = Path("/sys/fs/cgroup")
_NEEDED = {"cpu", "cpuset", "memory", "pids"}
_REMOVE_TIMEOUT = 60.0


@dataclass(frozen=True)
class Hierarchy:
    point: Path
    controllers: str  # Empty for cgroup v2.
    own: Path


def is_v2() -> bool:
    return (ROOT / "cgroup.controllers").exists()


def hierarchies() -> list[Hierarchy]:
    table = {mount.point: mount for mount in linux.mounts() if mount.point.is_relative_to(ROOT)}
    found = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        for mount in table.values():
            v1 = mount.kind == "cgroup" and controllers.split(",")[0] in mount.options
            if (v1 if controllers else mount.kind == "cgroup2") and Path(path).is_relative_to(mount.root):
                found.append(Hierarchy(mount.point, controllers, mount.point / Path(path).relative_to(mount.root)))
                break
    return [hierarchy for hierarchy in found if hierarchy.point == ROOT] if is_v2() else found


def obstacle() -> str | None:
    found = hierarchies()
    offered = {name for hierarchy in found for name in hierarchy.controllers.split(",")}
    if missing := _NEEDED - (_words(ROOT / "cgroup.controllers") if is_v2() else offered):
        return f"{ROOT} lacks the controllers {', '.join(sorted(missing))}; enable them in the kernel"
    if not all(os.access(hierarchy.own, os.W_OK) for hierarchy in found):
        return f"{ROOT} is read-only; use a virtual machine or a privileged container"
    is_container = (ROOT / "cgroup.type").exists()  # The machine's real root has no type.
    if is_v2() and is_container and _words(ROOT / "cgroup.procs"):
        return f"{ROOT} holds processes, so it cannot hand on its controllers; move them into a child cgroup"
    return None


def create_and_join(record: Path) -> list[Path]:
    remove(record)
    name = f"bundle-provisioner-{uuid.uuid4().hex[:12]}"
    groups = [(_delegating(hierarchy.own) if is_v2() else hierarchy.own) / name for hierarchy in hierarchies()]
    draft = record.with_suffix(".draft")
    draft.write_text(json.dumps([str(group) for group in groups]))
    draft.rename(record)
    for group in groups:
        group.mkdir()
        for setting in ("cpuset.cpus", "cpuset.mems"):  # In v1 a new cpuset is empty, and takes no process.
            if not is_v2() and (group / setting).exists():
                (group / setting).write_text((group.parent / setting).read_text())
        (group / "cgroup.procs").write_text("0")
    return groups


def delegate(group: Path) -> None:
    """A v2 cgroup can hand its controllers on only when it holds no process itself."""
    (group / "node").mkdir()
    (group / "node/cgroup.procs").write_text("0")
    _enable(group, _words(group / "cgroup.controllers"))


def remove(record: Path) -> None:
    """Returns once the node's last process has gone, because only an empty cgroup can be removed."""
    groups = [Path(path) for path in json.loads(record.read_text())] if record.exists() else []
    deadline = time.monotonic() + _REMOVE_TIMEOUT
    while groups := [group for group in groups if group.exists()]:
        if time.monotonic() > deadline:
            raise ProvisionerError(
                f"Cannot remove the cgroup {groups[0]}, as it still holds processes; end them and run `down` again."
            )
        for folder in [Path(path) for group in groups for path, _, _ in os.walk(group, topdown=False)]:
            with suppress(OSError):
                if (folder / "freezer.state").exists():  # A frozen process cannot die.
                    (folder / "freezer.state").write_text("THAWED")
                folder.rmdir()
        time.sleep(0.05)


def _delegating(own: Path) -> Path:
    """The nearest v2 cgroup whose children get the controllers. Ours holds processes, so it rarely is."""
    for group in (own, *own.parents):
        if group.is_relative_to(ROOT) and _words(group / "cgroup.subtree_control") >= _NEEDED:
            return group
    _enable(ROOT, _NEEDED)
    return ROOT


def _enable(group: Path, controllers: set[str]) -> None:
    (group / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in sorted(controllers)))


def _words(path: Path) -> set[str]:
    return set(path.read_text().split())
