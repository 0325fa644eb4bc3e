"""Bounds what one Helm process takes from the others: it is killed past its memory, and yields the CPU if it is long.

The memory is polled, because a Go program reserves its address space ahead and so gets past the kernel's limits.
Without Linux's /proc there is no bound.
"""

import asyncio
import mmap
import os
from contextlib import suppress
from pathlib import Path

CPU_SECONDS_AT_FULL_PRIORITY = 5.0
_NICENESS = 10
_BUSY_LOOK, _IDLE_LOOK = 0.05, 1.0
_BUSY_FOR = 2.0


class Usage:
    def __init__(self, process: asyncio.subprocess.Process, memory_mib: int) -> None:
        self.exceeded_memory = False
        self._process = process
        self._folder = Path(f"/proc/{process.pid}")
        self._most_bytes = memory_mib << 20
        self._is_yielding = False
        self._loop = asyncio.get_running_loop()
        self._bytes, self._grew_at = 0, self._loop.time()
        self._timer = self._loop.call_later(_BUSY_LOOK, self._look)

    def close(self) -> None:
        self._timer.cancel()

    def _look(self) -> None:
        if self._process.returncode is not None:
            return
        with suppress(OSError):  # It has just ended.
            used = self._private_bytes()
            if used > self._most_bytes:
                self.exceeded_memory = True
                self._process.kill()
                return
            if used > self._bytes + (1 << 20):
                self._bytes, self._grew_at = used, self._loop.time()
            is_busy = self._loop.time() < self._grew_at + _BUSY_FOR
            if not self._is_yielding and self._cpu_seconds() > CPU_SECONDS_AT_FULL_PRIORITY:
                self._yield_cpu()
            self._timer = self._loop.call_later(_BUSY_LOOK if is_busy else _IDLE_LOOK, self._look)

    def _private_bytes(self) -> int:
        """Without Helm's program, which all its processes share."""
        _, resident, shared, *_ = map(int, (self._folder / "statm").read_bytes().split())
        return (resident - shared) * mmap.PAGESIZE

    def _cpu_seconds(self) -> float:
        user, system = (self._folder / "stat").read_bytes().rpartition(b") ")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def _yield_cpu(self) -> None:
        self._is_yielding = True
        for thread in (self._folder / "task").iterdir():  # Linux keeps a priority for each thread.
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, int(thread.name), _NICENESS)
