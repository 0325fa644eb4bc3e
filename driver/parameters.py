"""Our opaque parameters in a claim or a class."""

import difflib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from driver import cpuset
from driver.base import DriverError, Object
from driver.cpuset import CpuSet

POLICIES = ("packed", "spread", "wholeCores", "wholeL3")
API_VERSION = "v1alpha1"
_FIELDS = ("policy", "cpuset", "memory")


@dataclass(frozen=True)
class Parameters:
    policy: str = "packed"
    cpus: CpuSet | None = None
    local_memory: bool = False


def parse(raw: Object, path: str, *, from_class: bool) -> Parameters:
    if found := list(problems(raw, path, from_class=from_class)):
        raise DriverError("; ".join(found))
    config = raw.get("cpuConfig") or {}
    named = cpuset.parse(config["cpuset"]) if "cpuset" in config else None
    return Parameters(config.get("policy", "packed"), named, "memory" in config)


def problems(raw: object, path: str, *, from_class: bool) -> Iterator[str]:
    """Every mistake, each with its field path."""
    if not isinstance(raw, dict):
        yield f"{path}: must be an object, such as {{apiVersion: {API_VERSION}, cpuConfig: {{policy: spread}}}}"
        return
    yield from _unknown_fields(raw, path, ("apiVersion", "cpuConfig"))
    if raw.get("apiVersion") != API_VERSION:
        found = f"is {_quote(raw['apiVersion'])}" if "apiVersion" in raw else "is missing"
        yield f'{path}.apiVersion: {found}; write "{API_VERSION}"'
    config, path = raw.get("cpuConfig"), f"{path}.cpuConfig"
    if config is None:
        return
    if not isinstance(config, dict):
        yield f"{path}: must be an object with policy, cpuset or memory"
        return
    yield from _unknown_fields(config, path, _FIELDS)
    if "policy" in config and config["policy"] not in POLICIES:
        yield f"{path}.policy: {_quote(config['policy'])} is not a policy; {_suggest(str(config['policy']), POLICIES)}"
    if config.get("memory", "local") != "local":
        yield f'{path}.memory: {_quote(config["memory"])} is no placement; write "local", or remove the field'
    if "cpuset" in config:
        yield from (f"{path}.cpuset: {problem}" for problem in _cpuset_problems(config, from_class))


def _cpuset_problems(config: Object, from_class: bool) -> Iterator[str]:
    if from_class:
        yield "a DeviceClass would give the same CPUs to every claim; set it in the claim"
    if "policy" in config:
        yield "names the CPUs outright, so the policy has nothing to choose; remove one of the two"
    if not isinstance(config["cpuset"], str):
        yield f'{_quote(config["cpuset"])} is not a string; write a list in quotes, such as "2-5,8"'
    elif not config["cpuset"].strip():
        yield 'is empty; write a list such as "2-5,8"'
    else:
        try:
            cpuset.parse(config["cpuset"])
        except DriverError as error:
            yield str(error)


def _unknown_fields(raw: Object, path: str, known: Sequence[str]) -> Iterator[str]:
    for key in raw:
        if key not in known:
            advice = "move it under cpuConfig" if key in _FIELDS else _suggest(key, known)
            yield f"{path}.{key[:60]}: unknown field; {advice}"


def _suggest(word: str, known: Sequence[str]) -> str:
    lowered = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word[:60].lower(), lowered, n=1)
    return f'did you mean "{lowered[close[0]]}"?' if close else f"choose from {', '.join(known)}"


def _quote(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)[:60]
