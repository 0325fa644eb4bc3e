"""Starting, stopping and waiting for the sandbox's processes, through `supervisor.py`."""

import fcntl
import itertools
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from provisioner.api.errors import ProvisionerError

START_TIMEOUT = 120.0
_PORTS = range(11_000, 30_000)
# In turn, so that none is given out again before its server has started.
_CANDIDATES = itertools.cycle(random.Random().sample(_PORTS, len(_PORTS)))


def free_ports(count: int) -> list[int]:
    """They lie below the ports of outgoing connections, so none is taken while its server starts or restarts."""
    ports: list[int] = []
    for port in itertools.islice(_CANDIDATES, len(_PORTS)):
        if len(ports) == count:
            return ports
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            ports.append(port)
    raise ProvisionerError(f"There are no free ports on 127.0.0.1 between {_PORTS[0]} and {_PORTS[-1]}.")


@dataclass(frozen=True)
class Services:
    folder: Path
    logs: Path

    def launch(self, *, attached: bool) -> None:
        """Start the supervisor. An attached one ends with the calling process."""
        self.folder.mkdir(parents=True)
        argv = [sys.executable, "-m", "provisioner.sandbox.supervisor", str(self.folder)]
        with self.log("supervisor").open("ab") as log:
            subprocess.Popen(
                [*argv, *(["--attached"] if attached else [])],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                start_new_session=True,
            )
        self.wait("supervisor", lambda: self.supervisor_pid() is not None)

    def supervisor_pid(self) -> int | None:
        """The lock shows that the id is still the supervisor's, and was not reused after a crash."""
        try:
            with (self.folder / "lock").open() as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return int(lock.read() or 0) or None
        except FileNotFoundError:
            pass
        return None

    def shut_down(self) -> None:
        if pid := self.supervisor_pid():
            os.kill(pid, signal.SIGTERM)
            self.wait("supervisor", lambda: self.supervisor_pid() is None, to="stop")

    def start(self, name: str, argv: Sequence[str | Path]) -> None:
        draft = self.folder / f"{name}.stopped"
        draft.write_text(json.dumps({"argv": [str(word) for word in argv], "log": str(self.log(name))}))
        self.resume(name)

    def stop(self, name: str) -> None:
        (self.folder / f"{name}.json").rename(self.folder / f"{name}.stopped")
        self.wait(name, lambda: not (self.folder / f"{name}.pid").exists(), to="stop")

    def resume(self, name: str) -> None:
        (self.folder / f"{name}.stopped").rename(self.folder / f"{name}.json")

    def log(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    def wait(self, name: str, done: Callable[[], bool], *, to: str = "become ready") -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while not done():
            if time.monotonic() > deadline:
                log = self.log(name)
                tail = log.read_text(errors="replace").splitlines()[-10:] if log.exists() else []
                raise ProvisionerError(
                    "\n".join([f"{name} did not {to} within {START_TIMEOUT:.0f}s. Its log ends:", *tail])
                )
            time.sleep(0.1)
