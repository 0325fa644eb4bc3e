"""pyproject.toml declares every library that we import. One that only another library brings along may go any day."""

import sys
import tomllib
from importlib import metadata
from pathlib import Path

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
OURS = ("provisioner", "driver")


def names(requirements):
    return {canonicalize_name(Requirement(requirement).name) for requirement in requirements}


def library_imports():
    """Pairs of our module and a library's top module. grimp also finds the imports inside functions."""
    graph = grimp.build_graph(*OURS, include_external_packages=True, cache_dir=None)
    libraries = {module.partition(".")[0] for module in graph.modules} - {*OURS, *sys.stdlib_module_names}
    return {(module, library) for library in libraries for module in graph.find_modules_that_directly_import(library)}


def test_every_imported_library_is_declared_and_only_the_sandbox_uses_its_extra():
    always, extra = names(PROJECT["dependencies"]), names(PROJECT["optional-dependencies"]["sandbox"])
    providers, imports = metadata.packages_distributions(), library_imports()
    assert ("provisioner.binaries", "rattler") in imports  # It stands inside a function.

    def is_declared(module, library):
        allowed = always | extra if module.startswith("provisioner.sandbox.") else always
        return allowed & names(providers.get(library, []))

    assert sorted(pair for pair in imports if not is_declared(*pair)) == []
