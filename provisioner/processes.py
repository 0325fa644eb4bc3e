"""Child processes that cannot outlive their parent."""

import os
import subprocess
import sys
import time
from contextlib import suppress

from provisioner.api.errors import ProvisionerError

_WATCHDOG = """
import os, select, signal, time
for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
    signal.signal(number, signal.SIG_IGN)
until = time.monotonic() + 60
while select.select([0], [], [], max(0, until - time.monotonic()))[0] and (told := os.read(0, 4096)):
    until = float(told.split()[-1])
os.killpg(0, signal.SIGKILL)
"""


class Guard:
    """A process group that is killed when this process ends, even by SIGKILL.

    Its leader is a shell that waits for our end of a pipe to close. Unlike PR_SET_PDEATHSIG this reaches
    grandchildren, needs no `preexec_fn`, and is not limited to Linux.
    """

    _PROGRAM: tuple[str, ...] = ("/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0")

    def __init__(self) -> None:
        self._leader: subprocess.Popen[bytes] | None = None

    @property
    def group(self) -> int:
        """The value to pass as `process_group` when starting a child."""
        if self._leader is None or self._leader.poll() is not None:
            self._leader = subprocess.Popen(
                self._PROGRAM,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,
            )
        return self._leader.pid

    def close(self) -> None:
        """Kill whatever is left in the group."""
        if self._leader is not None:
            self._leader.communicate()
            self._leader = None


class TimedGuard(Guard):
    """Also killed when its time is up, even if this process is frozen then."""

    _PROGRAM = (sys.executable, "-I", "-S", "-c", _WATCHDOG)

    def __init__(self) -> None:
        super().__init__()
        self._until = 0.0

    @property
    def is_open(self) -> bool:
        return time.monotonic() < self._until

    @property
    def group(self) -> int:
        if not self.is_open:
            raise ProvisionerError("This controller does not hold its Lease")
        group = super().group
        self.extend(self._until)
        return group

    def extend(self, until: float) -> None:
        """`until` is on the monotonic clock, which all processes share."""
        self._until = until
        if self._leader and self._leader.stdin:
            with suppress(BrokenPipeError):
                os.write(self._leader.stdin.fileno(), f"{until}\n".encode())
