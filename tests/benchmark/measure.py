import math
import os
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from provisioner.sandbox.cluster import Sandbox
from tests.support.api import Api


@contextmanager
def cluster(**options):
    """A throwaway sandbox's API, and a scratch folder."""
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        sandbox = Sandbox(Path(folder) / "sandbox")
        sandbox.up(attached=True, **options)
        try:
            yield Api(sandbox), Path(folder)
        finally:
            sandbox.down()


def percentile(samples, share):
    return sorted(samples)[math.ceil(share * len(samples)) - 1]


def memory_mb(pid, field="VmHWM"):
    line = next(each for each in Path(f"/proc/{pid}/status").read_text().splitlines() if each.startswith(field))
    return int(line.split()[1]) * 1024 / 1e6


def cpu_seconds(pid):
    """With the children that it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def timed(work):
    start = time.monotonic()
    work()
    return time.monotonic() - start
