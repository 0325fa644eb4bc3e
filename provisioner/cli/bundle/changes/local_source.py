"""Which bundles `--source` is for. A folder of manifests often has third-party charts beside the team's own."""

import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import HELM_CLASS, Object
from provisioner.formats import chart


def bundles_for(folder: str, manifests: Sequence[Object]) -> set[str]:
    if not (folder and Path(folder).is_dir()):
        raise ProvisionerError(f'--source: "{folder}" is not a folder; name the root of a checkout.')
    repositories = {manifest["metadata"]["name"]: _repository(manifest) for manifest in manifests}
    if distinct := set(repositories.values()) - {""}:
        chosen = distinct if len(distinct) == 1 else distinct & _remotes(folder)
        if not chosen:
            raise ProvisionerError(
                f"--source: the bundles come from {len(distinct)} git repositories, and none is a remote of {folder}; "
                "give only the files of this repository's bundles."
            )
        return {name for name, repository in repositories.items() if repository in chosen}
    if len({str(_spec(manifest).get("source")) for manifest in manifests}) > 1:
        raise ProvisionerError(f"--source: the bundles have several sources; give only those that {folder} stands for.")
    if _spec(manifests[0]).get("provisionerClassName") == HELM_CLASS and not chart.folder_in(Path(folder)):
        raise ProvisionerError(f"--source: no bundle has a git source, so {folder} must be a chart, with a Chart.yaml.")
    return set(repositories)


def _spec(manifest: Object) -> Object:
    return spec if isinstance(spec := manifest.get("spec"), dict) else {}


def _repository(manifest: Object) -> str:
    with suppress(KeyError, TypeError):  # The server will say what is wrong with it.
        return _place(str(manifest["spec"]["source"]["git"]["repository"]))
    return ""


def _remotes(folder: str) -> set[str]:
    with suppress(OSError):
        listed = subprocess.run(["git", "remote", "--verbose"], cwd=folder, capture_output=True, text=True).stdout
        return {_place(line.split()[1]) for line in listed.splitlines() if line.split()[1:]}
    return set()


def _place(url: str) -> str:
    """The host and the path, which are the same over HTTPS and SSH."""
    bare = re.sub(r"^(\w+://)?([^/@]*@)?([^/:]*)(:\d+/|[:/])", r"\3/", url)
    return bare.rstrip("/").removesuffix(".git").lower()
