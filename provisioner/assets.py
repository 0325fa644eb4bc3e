"""Where the CRD, the samples and the built-in bundles are: inside a wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

BUNDLES = _ROOT / "bundles"
CONFIG = _ROOT / "config"
SAMPLES = CONFIG / "samples"
CRD = CONFIG / "crd" / "bundledeployments.yaml"
