"""Keeps one process running for each file in a folder. `services.py` starts it and writes the files.

NAME.json holds the command, and NAME.pid exists while it runs. Removing NAME.json stops it. If the
supervisor is killed, its children die with it.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from provisioner.processes import Guard

RESTART_DELAY = 1.0


class Supervisor:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._guard = Guard()
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._not_before: dict[str, float] = {}

    def step(self) -> None:
        wanted = {path.stem for path in self._folder.glob("*.json")}
        for name, child in list(self._children.items()):
            if name not in wanted or child.poll() is not None:
                self._stop(name)
                self._not_before[name] = time.monotonic() + (RESTART_DELAY if name in wanted else 0)
        for name in wanted - self._children.keys():
            if time.monotonic() >= self._not_before.get(name, 0):
                self._start(name)

    def close(self) -> None:
        for name in reversed(list(self._children)):
            self._stop(name)
        self._guard.close()

    def _start(self, name: str) -> None:
        try:
            service = json.loads((self._folder / f"{name}.json").read_text())
        except FileNotFoundError:
            return
        with Path(service["log"]).open("ab") as log:
            child = subprocess.Popen(
                service["argv"],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self._guard.group,
            )
        self._children[name] = child
        (self._folder / f"{name}.pid").write_text(str(child.pid))

    def _stop(self, name: str) -> None:
        child = self._children.pop(name)
        child.kill()  # A sandbox has nothing to save, and kube-apiserver takes a minute to stop politely.
        child.wait()
        (self._folder / f"{name}.pid").unlink(missing_ok=True)


def supervise(folder: Path, *, attached: bool, nested: bool) -> None:
    """Run until SIGTERM, until the folder is removed or, if `attached`, until the parent ends."""
    parent = os.getppid()
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    supervisor = Supervisor(folder)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not nested:  # On the host, an id from the node's namespace names some other process.
            print(os.getpid(), file=lock, flush=True)
        try:
            while not stop.wait(0.1) and folder.exists() and not (attached and os.getppid() != parent):
                supervisor.step()
        finally:
            supervisor.close()


if __name__ == "__main__":
    supervise(Path(sys.argv[1]), attached="--attached" in sys.argv, nested="--nested" in sys.argv)
