"""Where the CRD, the samples and the built-in bundles are: inside a wheel, or at the top of a checkout."""

import re
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

BUNDLES = _ROOT / "bundles"
CONFIG = _ROOT / "config"
SAMPLES = CONFIG / "samples"
CRD = CONFIG / "crd" / "bundledeployments.yaml"
SET_CRD = CONFIG / "crd" / "bundlesets.yaml"
LOCAL_REPOSITORY = "localhost/bundle-provisioner"  # What `make image` and the sandbox call the image.


@cache
def version() -> str:
    """The one in pyproject.toml, as charts and images write it: Python's 1.2.0rc1 is 1.2.0-rc1."""
    if _PACKAGE.parent == _ROOT:  # A checkout's installed metadata may be out of date.
        import tomllib

        written = tomllib.loads((_ROOT / "pyproject.toml").read_text())["project"]["version"]
    else:
        from importlib import metadata

        written = metadata.version("bundle-provisioner")
    return re.sub(r"^(\d+\.\d+\.\d+)\.?(?=[a-z])", r"\1-", written)


def local_image() -> str:
    return f"{LOCAL_REPOSITORY}:{version()}"
