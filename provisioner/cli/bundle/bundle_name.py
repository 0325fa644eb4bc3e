"""A bundle's name on the command line, where it may follow its kind, as `kubectl get -o name` prints it."""

import re

_KIND_PREFIX = re.compile(r"^(?:bds?|bundledeployments?(?:\.core\.rukpak\.io)?)/")


def bare(name: str) -> str:
    return _KIND_PREFIX.sub("", name)
