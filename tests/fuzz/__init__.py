"""Fuzzing of our own parsers. A target has `SEEDS`, `WORDS` to insert, and `check(data)`, which raises on a finding."""

import pkgutil
from importlib import import_module
from pathlib import Path

NAMES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).with_name("targets"))])]


def load(name):
    return import_module(f"tests.fuzz.targets.{name}")
