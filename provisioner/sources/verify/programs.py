"""Runs the programs that check signatures, each in a folder that is also its home, and with nothing of our settings."""

import asyncio
import os
import shutil
import subprocess
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from provisioner import binaries
from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.processes import Guard
from provisioner.sources import complaints
from provisioner.sources.context import Context

_DOWNLOADS: dict[str, Callable[[], Path]] = {
    "cosign": binaries.cosign,
    "gpg": binaries.gpg,
    "helm": binaries.helm,
    "ssh-keygen": binaries.ssh_keygen,
}


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    output: bytes
    errors: str

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")

    @property
    def last_words(self) -> str:
        line = self.errors.strip().rpartition("\n")[2]
        return complaints.quotable(line.removeprefix("Error: ").removeprefix("error during command execution: "), ())


async def find(name: str) -> Path:
    if path := shutil.which(name):
        return Path(path).absolute()
    try:
        return await asyncio.to_thread(_DOWNLOADS[name])
    except ProvisionerError as error:
        raise SourceError(f"the program {name} is not on the PATH; install it. {error}") from error


async def run(program: Path, *arguments: str, folder: Path, context: Context) -> Outcome:
    home = str(folder.absolute())
    environment = {"PATH": os.defpath, "HOME": home, "TMPDIR": home, "LC_ALL": "C", "GOMAXPROCS": "1"}
    async with context.shared.small_jobs:
        with closing(Guard()) as guard:
            process = await asyncio.create_subprocess_exec(
                program,
                *arguments,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                process_group=guard.group,
            )
            try:
                output, errors = await process.communicate()
            except asyncio.CancelledError:
                guard.close()
                await process.wait()
                raise
    if (code := await process.wait()) < 0:  # That says nothing about the signature.
        raise SourceError(f"{program.name} was ended by signal {-code}; check the controller's memory.")
    return Outcome(code == 0, output, errors.decode(errors="replace"))
