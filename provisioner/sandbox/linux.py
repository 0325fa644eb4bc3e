"""The system calls that Python 3.11 lacks, and the mount table."""

import ctypes
import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path

READ_ONLY, REMOUNT = 1, 1 << 5
BIND, RECURSIVE, PRIVATE, SHARED = 1 << 12, 1 << 14, 1 << 18, 1 << 20

_NAMESPACES = {"mount": 1 << 17, "cgroup": 1 << 25, "uts": 1 << 26, "ipc": 1 << 27, "pid": 1 << 29, "net": 1 << 30}
_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Mount:
    root: str
    point: Path
    kind: str
    options: list[str]


def mounts() -> list[Mount]:
    found = []
    for line in os.fsdecode(Path("/proc/self/mountinfo").read_bytes()).splitlines():
        fields = [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field) for field in line.split(" ")]
        found.append(Mount(fields[3], Path(fields[4]), fields[-3], fields[-1].split(",")))
    return found


def mount(source: str | Path, target: str | Path, kind: str = "", flags: int = 0, data: str = "") -> None:
    names = [os.fsencode(name) for name in (source, target, kind)]
    _call(f"mount {target}", "mount", *names, ctypes.c_ulong(flags), data.encode() or None)


def unshare() -> None:
    """Move into new namespaces. The next child is the first process of the new PID namespace."""
    _call("create namespaces", "unshare", sum(_NAMESPACES.values()))


def die_with_parent() -> None:
    _call("follow the parent process", "prctl", _PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def _call(purpose: str, function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        number = ctypes.get_errno()
        raise OSError(number, f"cannot {purpose}: {os.strerror(number)}")
