"""YAML as data, read as Kubernetes reads it, and written in one form so that only changes of meaning show."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import API_VERSION, GROUP, KIND, Object


class _Loader(yaml.CSafeLoader):
    """Kubernetes has no dates and no base 60, reads `1e3` as a number, and makes every key a string."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        return {str(key).lower() if isinstance(key, bool) else str(key): value for key, value in mapping.items()}


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def analyze_scalar(self, scalar: str) -> Any:
        """A tab or a trailing space would turn a whole file into one quoted line, which no diff can help with."""
        analysis = super().analyze_scalar(scalar)
        analysis.allow_block = "\r" not in scalar
        return analysis


def _number(loader: _Loader, node: yaml.ScalarNode) -> object:
    if ":" in node.value:
        return node.value
    if node.tag.endswith(":int"):
        return loader.construct_yaml_int(node)
    number = loader.construct_yaml_float(node)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _string(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


for _tag in ("timestamp", "value", "binary"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _number)
for _class in (_Loader, _Dumper):
    _class.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), None)
_Dumper.add_representer(str, _string)


def load(text: str | bytes) -> list[Any]:
    """Raises a ProvisionerError that gives the position and quotes no content, which may be secret."""
    try:
        return [each for each in yaml.load_all(text, _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise ProvisionerError(f"not valid YAML{place}: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        raise ProvisionerError(f"not UTF-8 text at byte {error.position}: {error.reason}") from None
    except ValueError:
        raise ProvisionerError("not valid YAML: a value does not suit its type") from None


def dump(value: object) -> list[str]:
    return yaml.dump(value, Dumper=_Dumper, width=2**30, allow_unicode=True).removesuffix("\n").split("\n")


def objects(documents: Sequence[Any]) -> Iterator[Any]:
    """The documents, with each List replaced by its items."""
    for each in documents:
        if isinstance(each, dict) and str(each.get("kind")).endswith("List") and isinstance(each.get("items"), list):
            yield from objects(each["items"])
        else:
            yield each


def read_bundles(files: Sequence[str], note: Callable[[str], None]) -> list[Object]:
    found: dict[str, Object] = {}
    for file in files:
        where = "standard input" if file == "-" else file
        for each in objects(_read(file, where)):
            if not isinstance(each, dict) or not each.get("kind"):
                raise ProvisionerError(f"{where} holds a document that is not a Kubernetes object; it needs a kind.")
            metadata = each.get("metadata")
            name = metadata.get("name") if isinstance(metadata, dict) else None
            if each["kind"] != KIND or not str(each.get("apiVersion", GROUP)).startswith(GROUP):
                note(f"Skipped {each['kind']} {name or 'without a name'}: only BundleDeployments are compared.")
            elif not name or not isinstance(name, str):
                raise ProvisionerError(f"{where} holds a {KIND} without a metadata.name that is a string; add one.")
            elif each.get("apiVersion") != API_VERSION:
                raise ProvisionerError(f"{where}: the {KIND} {name} needs `apiVersion: {API_VERSION}`.")
            else:
                if name in found:
                    note(f"{name} appears more than once; the last one counts, as it does for `kubectl apply`.")
                found[name] = each
    if not found:
        raise ProvisionerError(f"There is no {KIND} in {', '.join(files) if files != ('-',) else 'standard input'}.")
    return list(found.values())


def _read(file: str, where: str) -> list[Any]:
    try:
        return load(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes())
    except OSError as error:
        raise ProvisionerError(f"Cannot read {where}: {error.strerror}.") from error
    except ProvisionerError as error:
        raise ProvisionerError(f"{where} is {error}.") from None
