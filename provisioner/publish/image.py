"""`make image`."""

import re
import ssl
import subprocess
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from provisioner import assets, binaries
from provisioner.api.errors import ProvisionerError
from provisioner.publish import programs
from provisioner.publish.engine import Engine, can_use_debian
from provisioner.sandbox import debian

DEBOOTSTRAP = "debootstrap"  # As BASE: no image is pulled, and Debian's packages make one.

_BASE_PACKAGES = ["ca-certificates", "python-is-python3", "python3", "python3-venv"]


def build(engine: Engine, checkout: Path, base: str, say: Callable[[str], None]) -> str:
    """Return the image's name. Without `base` it starts from the one in the Dockerfile."""
    image = assets.local_image()
    if base == DEBOOTSTRAP:
        base = _bootstrapped(engine, say)
    elif not engine.has(base := base or _default_base(checkout)):
        advice = f"set BASE to a copy that you can reach, or to {DEBOOTSTRAP} to make one from Debian's packages"
        programs.show(engine.pull(base), f"Cannot pull the base image {base}; {advice}.")
    say(f"Building {image} from {base}, with {engine.name}")
    arguments = [f"--build-arg=BASE={base}", f"--tag={image}", f"--file={checkout}/Dockerfile"]
    if authorities := ssl.get_default_verify_paths().cafile:
        arguments.append(f"--secret=id=ca,src={authorities}")
    programs.show(engine.build([*arguments, checkout]), f"{engine.name} could not build the image; it says why above.")
    return image


def _default_base(checkout: Path) -> str:
    [base] = re.findall(r"(?m)^ARG BASE=(\S+)", (checkout / "Dockerfile").read_text())
    return str(base)


def _bootstrapped(engine: Engine, say: Callable[[str], None]) -> str:
    if not can_use_debian():
        raise ProvisionerError(f"BASE={DEBOOTSTRAP} needs root on Debian 12 or 13; set BASE to an image instead.")
    image = f"{assets.LOCAL_REPOSITORY}-base:{debian.release()}"
    if not engine.has(image):
        say(f"Making {image} from Debian's packages (the first time only)")
        binaries.cache_dir().mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=binaries.cache_dir()) as work:  # /tmp often forbids device files.
            root, archive = Path(work) / "root", Path(work) / "root.tar"
            debian.bootstrap(root, _BASE_PACKAGES)
            left_out = ["./var/cache/apt/*.bin", "./var/cache/apt/archives/*.deb", "./var/lib/apt/lists/*", "./dev/*"]
            left_out += ["./etc/hostname", "./etc/resolv.conf"]  # These are the host's.
            excludes = [f"--exclude={pattern}" for pattern in left_out]
            subprocess.run(["tar", "--create", f"--file={archive}", *excludes, f"--directory={root}", "."], check=True)
            engine.load(archive, image)
    return image
