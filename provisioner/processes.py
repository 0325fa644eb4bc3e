"""Child processes that cannot outlive their parent."""

import subprocess


class Guard:
    """A process group that is killed when this process ends, even by SIGKILL.

    Its leader is a shell that waits for our end of a pipe to close. Unlike PR_SET_PDEATHSIG this reaches
    grandchildren, needs no `preexec_fn`, and is not limited to Linux.
    """

    def __init__(self) -> None:
        self._leader: subprocess.Popen[bytes] | None = None

    @property
    def group(self) -> int:
        """The value to pass as `process_group` when starting a child."""
        if self._leader is None or self._leader.poll() is not None:
            self._leader = subprocess.Popen(
                ["/bin/sh", "-c", "trap '' HUP INT TERM; read -r _; kill -s KILL 0"],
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
