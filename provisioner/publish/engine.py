"""The program that builds images: Docker where an engine answers, and otherwise buildah."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from provisioner import binaries
from provisioner.api.errors import ProvisionerError
from provisioner.publish import programs
from provisioner.publish.programs import Command
from provisioner.sandbox import debian, linux


@dataclass(frozen=True)
class Docker:
    name = "docker"

    def has(self, image: str) -> bool:
        return programs.succeeds(["docker", "image", "inspect", image])

    def pull(self, image: str) -> Command:
        return ["docker", "pull", image]

    def load(self, system: Path, image: str) -> None:
        programs.output(["docker", "import", system, image], f"Cannot make {image}")

    def build(self, arguments: Command) -> Command:
        return ["env", "DOCKER_BUILDKIT=1", "docker", "build", *arguments]

    def export(self, image: str, place: Path) -> None:
        programs.output(["docker", "save", "--output", place, image], f"Cannot export {image}")


@dataclass(frozen=True)
class Buildah:
    program: Command = ("buildah",)
    policy: Command = ()  # A flag of each subcommand that copies an image.

    name = "buildah"

    def has(self, image: str) -> bool:
        return programs.succeeds([*self.program, "inspect", "--type=image", image])

    def pull(self, image: str) -> Command:
        return [*self.program, "pull", *self.policy, image]

    def load(self, system: Path, image: str) -> None:
        failure = f"Cannot make {image}"
        container = programs.output([*self.program, "from", *self.policy, "scratch"], failure).strip()
        programs.output([*self.program, "add", container, system, "/"], failure)
        programs.output([*self.program, "commit", *self.policy, "--rm", container, image], failure)

    def build(self, arguments: Command) -> Command:
        # With chroot it needs no container runtime, and works inside a container too.
        return [*self.program, "build", *self.policy, "--isolation=chroot", "--layers", "--pull-never", *arguments]

    def export(self, image: str, place: Path) -> None:
        programs.output([*self.program, "push", *self.policy, image, f"oci:{place}"], f"Cannot export {image}")


Engine = Docker | Buildah


def find() -> Engine:
    if shutil.which("docker") and programs.succeeds(["docker", "info"]):
        return Docker()
    if shutil.which("buildah"):
        return Buildah()
    if can_use_debian():
        return _unpacked_buildah()
    raise ProvisionerError("No Docker engine answers, and buildah is not on PATH; start the one, or install the other.")


def can_use_debian() -> bool:
    return debian.release() in debian.RELEASES and os.geteuid() == 0


def _unpacked_buildah() -> Buildah:
    """Debian's, from the cache and with its images there, so that nothing is installed on the machine."""
    program, home = debian.program("buildah"), binaries.cache_dir().resolve() / "images"
    home.mkdir(exist_ok=True)
    (home / "policy.json").write_text(json.dumps({"default": [{"type": "insecureAcceptAnything"}]}))  # Debian's own.
    below = [mount for mount in linux.mounts() if home.is_relative_to(mount.point)]
    driver = "vfs" if below[-1].kind == "overlay" else "overlay"  # An overlay cannot hold overlays.
    storage = [f"--root={home}/storage", f"--runroot={home}/run", f"--storage-driver={driver}"]
    return Buildah([program, *storage], [f"--signature-policy={home}/policy.json"])
