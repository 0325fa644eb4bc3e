"""All that release 0.1.0 offered is still there. Each comparison yields what broke, and lets additions pass."""

import ast
import json
import re
import subprocess
import tomllib

import pytest
import yaml

from tests.support import released, surface
from tests.support.released import TODAY

CRD = "config/crd/bundledeployments.yaml"
RULES = "x-kubernetes-validations"


@pytest.fixture(scope="module")
def offered():
    return json.loads(subprocess.check_output([*released.python(), surface.__file__]))


def then_and_now(path, parse=yaml.safe_load):
    return parse((released.tree() / path).read_text()), parse((TODAY / path).read_text())


def assert_none(breaks):
    if lines := list(breaks):
        pytest.fail("\n".join(["This breaks release 0.1.0:", *lines]), pytrace=False)


def value_breaks(where, old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            yield from value_breaks(f"{where}.{key}", old[key], new[key]) if key in new else [f"{where}.{key} is gone"]
    elif old != new:
        yield f"{where} was {old!r}, and is {new!r}"


def flag_breaks(where, old, new):
    for key in ("default", "envvar", "is_flag"):
        if old.get(key) is not None or key == "default":
            yield from value_breaks(f"{where}: {key}", old.get(key), new.get(key))
    for key in ("min", "max", "case_sensitive"):
        yield from value_breaks(f"{where}: {key}", old["type"].get(key), new["type"].get(key))
    if lost := set(old["type"].get("choices", ())) - set(new["type"].get("choices", ())):
        yield f"{where} no longer takes {sorted(lost)}"
    if new["nargs"] not in (old["nargs"], -1) or (old["multiple"] and not new["multiple"]):
        yield f"{where} takes another number of values"


def command_breaks(command, old, new):
    for flag in old:
        where = f"{command} {flag}"
        yield from flag_breaks(where, old[flag], new[flag]) if flag in new else [f"{where} is gone"]
    for flag in new:
        if new[flag]["required"] and not old.get(flag, {}).get("required"):
            yield f"{command} {flag} is now required"


def parameter_breaks(address, old, new):
    old_by_name, new_by_name = ({parameter["name"]: parameter for parameter in side} for side in (old, new))
    for name, parameter in old_by_name.items():
        if name not in new_by_name:
            yield f"{address} lost the parameter {name}"
        elif "default" in parameter:
            yield from value_breaks(f"{address}({name}=)", parameter["default"], new_by_name[name].get("default"))
    for name, parameter in new_by_name.items():
        if parameter["required"] and not old_by_name.get(name, {}).get("required"):
            yield f"{address} now requires {name}"
    old_order, new_order = ([parameter["name"] for parameter in side if parameter["positional"]] for side in (old, new))
    yield from value_breaks(f"{address}: the order of the parameters", old_order, new_order[: len(old_order)])


def name_breaks(address, old):
    try:
        new = surface.describe(address)
    except (ImportError, AttributeError):
        yield f"{address} is gone"
        return
    yield from value_breaks(address, {key: old[key] for key in old.keys() - {"parameters"}}, new)
    if "parameters" in old:
        yield from parameter_breaks(address, old["parameters"], new.get("parameters", []))


def schema_breaks(where, old, new):
    old_fields, new_fields = old.get("properties", {}), new.get("properties", {})
    for name, schema in old_fields.items():
        field = f"{where}.{name}"
        yield from schema_breaks(field, schema, new_fields[name]) if name in new_fields else [f"{field} is gone"]
    if "items" in old:
        yield from schema_breaks(f"{where}[]", old["items"], new.get("items", {}))
    if demanded := set(new.get("required", ())) - set(old.get("required", ())):
        yield f"{where} now requires {sorted(demanded)}"
    if ("enum" in old) != ("enum" in new) or not set(old.get("enum", ())) <= set(new.get("enum", ())):
        yield f"{where} took {old.get('enum')}, and takes {new.get('enum')}"

    old_rules, new_rules = ({rule["rule"] for rule in side.get(RULES, ())} for side in (old, new))
    yield from (f"{where} lost the rule {rule}" for rule in old_rules - new_rules)
    added_fields = {path[-1] for path in field_paths(new) - field_paths(old)}
    for rule in new_rules - old_rules:
        if added_fields.isdisjoint(re.findall(r"[^\W_]+", rule)):  # CEL spells one of them __namespace__.
            yield f"{where} has a new rule that is not about a new field: {rule}"

    for key in (old.keys() | new.keys()) - {"properties", "items", "required", "enum", RULES, "description"}:
        yield from value_breaks(f"{where}: {key}", old.get(key), new.get(key))


def field_paths(schema):
    fields = schema.get("items", schema).get("properties", {})
    return {(name, *below) for name in fields for below in [(), *field_paths(fields[name])]}


def log_keys(package):
    """The keys that the source passes to a logger, also on lines that no test provokes."""
    nodes = [node for path in package.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    calls = [node for node in nodes if isinstance(node, ast.Call) and node.keywords]
    logging = [call for call in calls if re.search(r"\blog\.|_contextvars$", ast.unparse(call.func))]
    return {keyword.arg for call in logging for keyword in call.keywords} - {None, "exc_info"}


def test_the_programs_keep_their_names():
    old, new = then_and_now("pyproject.toml", tomllib.loads)
    assert_none(value_breaks("scripts", old["project"]["scripts"], new["project"]["scripts"]))


def test_commands_keep_their_flags_variables_and_defaults(offered):
    old, new = offered["commands"], surface.commands()
    assert old["provisioner run"]["--concurrency"]["envvar"] == "PROVISIONER_CONCURRENCY"
    assert_none(f"{command} is gone" for command in old.keys() - new.keys())
    assert_none(line for command in old for line in command_breaks(command, old[command], new[command]))


def test_python_names_keep_their_paths_and_parameters(offered):
    names = offered["names"]
    assert names["provisioner.api.spec:Spec.timeout"] == {"default": 300.0}
    assert names["driver.metrics:CPUS"]["labels"] == ["pool"]
    assert_none(line for address, old in names.items() for line in name_breaks(address, old))


def test_the_crd_keeps_its_names_and_columns():
    old, new = (crd["spec"] for crd in then_and_now(CRD))
    [old_version], [new_version] = old.pop("versions"), new.pop("versions")
    columns = old_version.pop("additionalPrinterColumns")
    assert [column for column in new_version["additionalPrinterColumns"] if column in columns] == columns
    del old_version["schema"]
    assert_none(value_breaks("spec", old | old_version, new | new_version))


def test_the_crd_keeps_its_fields_and_their_constraints():
    old, new = (crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for crd in then_and_now(CRD))
    assert_none(schema_breaks("BundleDeployment", old, new))


def test_the_charts_keep_their_values_and_defaults():
    paths = [path.relative_to(released.tree()) for path in released.tree().glob("bundles/*/values.yaml")]
    assert paths
    assert_none(line for path in paths for line in value_breaks(path.parent.name, *then_and_now(path)))


def test_the_drivers_chart_accepts_the_same_values():
    assert_none(schema_breaks("values", *then_and_now("bundles/dra-driver-cpu/values.schema.json", json.loads)))


@pytest.mark.parametrize("package", surface.PACKAGES)
def test_the_source_keeps_its_log_keys(package):
    old = log_keys(released.tree() / package)
    assert "error" in old
    assert_none(f"the log key {key} is gone" for key in old - log_keys(TODAY / package))
