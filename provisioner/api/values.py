"""`spec.config.values` as a file for `helm -f`. Helm alone decides what the text means."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml

from provisioner.api import kubeyaml, yaml_limits, yaml_nodes
from provisioner.api.errors import ProvisionerError
from provisioner.api.yaml_limits import Budget


@dataclass(frozen=True)
class Layer:
    """One values file. Its name is the field that it came from, so that Helm's errors point there."""

    name: str
    text: str
    is_secret: bool = False
    file: str = ""  # If it is one of the source's.

    @property
    def title(self) -> str:
        return f"{self.name} ({self.file})" if self.file else self.name

    def check(self, budget: Budget) -> None:
        """Raise ContentError if it is over a limit. Whether it is valid is for Helm to say."""
        with suppress(ValueError), yaml_limits.naming(self.title):
            kubeyaml.load_all(self.text.encode(), budget)

    def texts(self) -> set[str]:
        """Its values, or if it cannot be parsed its words, for the redactor."""
        try:
            return set(kubeyaml.texts(kubeyaml.load_all(self.text.encode())))
        except ValueError:
            return {word.strip("\"',[]{}*&!") for word in self.text.split() if not word.endswith(":")}

    def syntax_error_position(self) -> str:
        """Helm's parser omits the line for some errors, and for others gives the one before."""
        try:
            for _ in yaml.parse(self.text, yaml.CSafeLoader):
                pass
        except yaml.MarkedYAMLError as error:
            if mark := error.problem_mark:
                return f"line {mark.line + 1}, column {mark.column + 1}"
        except yaml.YAMLError:
            pass
        return ""


def check_limits(layers: Sequence[Layer]) -> None:
    budget = Budget()
    for layer in layers:
        layer.check(budget)


def weight(layers: Sequence[Layer]) -> int:
    """For `threads.compute`."""
    return sum(yaml_nodes.weight(layer.text) for layer in layers)


def inline_layers(values: Any) -> list[Layer]:
    name = "spec.config.values"
    if values is None:
        return []
    if isinstance(values, str):
        return [Layer(name, values)]
    if isinstance(values, dict):
        with yaml_limits.naming(name):
            yaml_limits.check_nesting(values)
        return [Layer(name, kubeyaml.as_json(values))]
    found = "a list" if isinstance(values, list) else json.dumps(values)
    raise ProvisionerError(f"{name} is {found}; write a YAML string or an object, such as `replicaCount: 2`.")
