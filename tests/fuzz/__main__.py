"""`python -m tests.fuzz [TARGET...]` prints one line for each target, and keeps the findings in build/fuzz/."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import click

from tests import fuzz


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(fuzz.NAMES))
@click.option("--seconds", default=600, help="For each target.")
@click.option("--folder", default="build/fuzz", type=Path)
def main(names, seconds, folder):
    sys.exit(any([_run(name, seconds, folder / name) for name in names or fuzz.NAMES]))  # noqa: C419 - Run them all.


def _run(name, seconds, folder):
    """The corpus stays for the next run. A worker that dies is started again, until the time is over."""
    shutil.rmtree(folder / "findings", ignore_errors=True)
    for part in ("corpus", "findings"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    start, cpu, executions = time.monotonic(), 0.0, 0
    while (left := round(seconds - (time.monotonic() - start))) > 0:
        with (folder / "log").open("wb") as log:
            command = [sys.executable, "-m", "tests.fuzz.worker", name, folder, str(left)]
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=log, stderr=log).pid, 0)
        counts = re.findall(rb"^(?:#|Done )(\d+)", (folder / "log").read_bytes(), re.MULTILINE)
        if status and not any((folder / "findings").iterdir()):
            raise click.ClickException(f"The fuzzer of {name} failed; see {folder / 'log'}.")
        cpu += usage.ru_utime + usage.ru_stime
        executions += int(counts[-1]) if counts else 0
    findings = [path for path in (folder / "findings").iterdir() if path.suffix != ".txt"]
    wall = time.monotonic() - start
    click.echo(f"{name} wall={wall:.0f}s cpu={cpu:.0f}s executions={executions} findings={len(findings)}")
    return findings


main()
