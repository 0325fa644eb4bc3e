"""The files that people give to the plugin, and objects as lines to compare."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from provisioner.api import kubeyaml, manifests
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import API_VERSION, GROUP, KIND, Object
from provisioner.api.yaml_limits import OverLimit


class NoObject(ProvisionerError):
    """The file is YAML, but of something else."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def analyze_scalar(self, scalar: str) -> Any:
        """A tab or a trailing space would turn a whole file into one quoted line, which no diff can help with."""
        analysis = super().analyze_scalar(scalar)
        analysis.allow_block = "\r" not in scalar
        return analysis


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, kubeyaml.style(text))
)


def load(text: str | bytes) -> list[Any]:
    try:
        documents = kubeyaml.load_all(text.encode() if isinstance(text, str) else text)
        return [document for document in documents if document is not None]
    except OverLimit as error:
        raise ProvisionerError(f"refused: {error}") from None
    except ValueError as error:
        raise ProvisionerError(f"not valid YAML{' ' if str(error).startswith('at ') else ': '}{error}") from None


def dump(value: object) -> list[str]:
    return yaml.dump(value, Dumper=_Dumper, width=2**30, allow_unicode=True).removesuffix("\n").split("\n")


def read_objects(files: Sequence[str]) -> Iterator[Object]:
    for file in files:
        where = "standard input" if file == "-" else file
        try:
            found = load(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes())
        except OSError as error:
            raise ProvisionerError(f"Cannot read {where}: {error.strerror}.") from error
        except ProvisionerError as error:
            raise ProvisionerError(f"{where} is {error}.") from None
        for body in chain.from_iterable(map(manifests.unlisted, found)):
            if not isinstance(body, dict) or not body.get("kind"):
                raise NoObject(f"{where} holds a document that is not a Kubernetes object; it needs a kind.")
            name = body["metadata"].get("name") if isinstance(body.get("metadata"), dict) else None
            if is_bundle(body) and not (name and isinstance(name, str)):
                raise ProvisionerError(f"{where} holds a {KIND} without a metadata.name that is a string; add one.")
            yield body


def is_bundle(body: Object) -> bool:
    return bool(body["kind"] == KIND and str(body.get("apiVersion", GROUP)).startswith(GROUP))


def read_bundles(files: Sequence[str], note: Callable[[str], None]) -> list[Object]:
    return bundles_among(read_objects(files), files, note)


def bundles_among(objects: Iterable[Object], files: Sequence[str], note: Callable[[str], None]) -> list[Object]:
    found: dict[str, Object] = {}
    for body in objects:
        name = manifests.Ref.of(body).name
        if not is_bundle(body):
            note(f"Skipped {body['kind']} {name or 'without a name'}: only BundleDeployments count here.")
        elif body.get("apiVersion") != API_VERSION:
            raise ProvisionerError(
                f"{', '.join(files)}: {name} needs `apiVersion: {API_VERSION}`; see `kubectl bundle convert`."
            )
        else:
            if name in found:
                note(f"{name} appears more than once; the last one counts, as it does for `kubectl apply`.")
            found[name] = body
    if not found:
        raise ProvisionerError(
            f"There is no {KIND} in {', '.join(files) if list(files) != ['-'] else 'standard input'}."
        )
    return list(found.values())
