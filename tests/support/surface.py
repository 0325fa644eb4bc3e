"""The commands and Python names of whichever `provisioner` and `driver` can be imported, as data.

As a script it prints both as JSON, which is how the tests learn them from a release.
"""

import ast
import dataclasses
import inspect
import json
import pkgutil
import re
from importlib import import_module
from pathlib import Path

from prometheus_client.metrics import MetricWrapperBase
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

PACKAGES = ("provisioner", "driver")
_COMMANDS = {
    "provisioner": "provisioner.cli.main:main",
    "kubectl-bundle": "provisioner.cli.bundle.main:plugin",
    "cpu-driver": "driver.cli:main",
}
# The reconcile's own wiring, which no program could call from outside.
_WIRING = re.compile(r"\b(Run|Tools|Memory)\b")


def commands():
    """For each command and subcommand, its flags by spelling and its arguments by position."""
    found = {}

    def visit(path, command):
        parameters = [parameter.to_info_dict() for parameter in command.params]
        arguments = [parameter for parameter in parameters if parameter["param_type_name"] == "argument"]
        found[path] = {f"argument {number}": argument for number, argument in enumerate(arguments, 1)}
        for option in (parameter for parameter in parameters if parameter not in arguments):
            found[path] |= dict.fromkeys(option["opts"] + option["secondary_opts"], option)
        for name, subcommand in getattr(command, "commands", {}).items():
            visit(f"{path} {name}", subcommand)

    for program, address in _COMMANDS.items():
        visit(program, pkgutil.resolve_name(address))
    return json.loads(json.dumps(found, default=str))


def public_names():
    """The address of each name that a module defines or lists in `__all__`, and of each member of its classes."""
    for module in _modules():
        for name in _defined(module):
            value = getattr(module, name)
            if inspect.ismodule(value) or _is_wiring(value):
                continue
            yield f"{module.__name__}:{name}"
            if inspect.isclass(value):
                members = [member for member in _members(value) if not _is_wiring(getattr(value, member, None))]
                yield from (f"{module.__name__}:{name}.{member}" for member in members)


def describe(address):
    """What a caller can rely on. Raises ImportError or AttributeError if the name is gone."""
    module, _, name = address.partition(":")
    owner, _, member = name.partition(".")
    value = getattr(import_module(module), owner)
    if member in _fields(value):
        field = value.model_fields[member] if issubclass(value, BaseModel) else None
        if field is None or field.is_required():
            return {}
        return {"default": to_jsonable_python(field.get_default(call_default_factory=True))}
    value = getattr(value, member) if member else value
    if isinstance(value, MetricWrapperBase):
        return {"metric": value._name, "type": value._type, "labels": list(value._labelnames)}
    if (signature := _signature(value)) is None:
        return {}
    parameters = [_parameter(parameter) for parameter in signature.parameters.values()]
    return {"parameters": parameters, "awaited": inspect.iscoroutinefunction(value)}


def _modules():
    for package in map(import_module, PACKAGES):
        yield package
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if "._" not in found.name:
                yield import_module(found.name)


def _defined(module):
    nodes = ast.walk(ast.parse(Path(module.__file__).read_text()))
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    own = {name for name in vars(module) if not name.startswith("_")} - imported
    return sorted(own.union(getattr(module, "__all__", ())))


def _fields(value):
    if inspect.isclass(value) and issubclass(value, BaseModel):
        return set(value.model_fields)
    return {field.name for field in dataclasses.fields(value)} if dataclasses.is_dataclass(value) else set()


def _members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.partition(".")[0] in PACKAGES]
    return sorted(name for name in _fields(cls).union(*map(vars, ours)) if not name.startswith("_"))


def _signature(value):
    if inspect.isclass(value) or (inspect.isroutine(value) and callable(value)):
        try:
            return inspect.signature(value)
        except ValueError:  # A class whose constructor is written in C, such as an exception's.
            pass
    return None


def _is_wiring(value):
    if (signature := _signature(value)) is None:
        return False
    annotations = [str(parameter.annotation) for parameter in signature.parameters.values()]
    return any(map(_WIRING.search, [value.__name__, *annotations]))


def _parameter(parameter):
    stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind)
    is_literal = isinstance(parameter.default, str | int | float | None)
    return {
        "name": stars or parameter.name,
        "positional": parameter.kind <= parameter.POSITIONAL_OR_KEYWORD,
        "required": not stars and parameter.default is parameter.empty,
        **({"default": parameter.default} if is_literal else {}),
    }


if __name__ == "__main__":
    print(json.dumps({"commands": commands(), "names": {address: describe(address) for address in public_names()}}))
