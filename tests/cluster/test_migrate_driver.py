"""What `kubectl bundle migrate` makes of an install of kubernetes-sigs/dra-driver-cpu."""

import json

import pytest
import yaml

from provisioner.api.names import SYSTEM_NAMESPACE
from tests.support import old_driver
from tests.support.plugin import Plugin
from tests.support.pods import DRIVER_SOURCE


@pytest.fixture
def driver(api, bundle):
    api.delete("DeviceClass", "dra.cpu")  # There is only one, and another test may have left it.
    yield bundle.define(source=DRIVER_SOURCE)
    api.delete("DeviceClass", "dra.cpu")
    for kind in old_driver.REPLACED:
        for name in (bundle.name, old_driver.NAME):
            api.delete(kind, name, bundle.namespace)


@pytest.fixture
def applied(api, driver, tmp_path):
    """Apply upstream's manifest with these flags, and return what `migrate` needs to know of it."""

    def apply(*flags):
        objects = old_driver.objects(api, flags, namespace=driver.namespace)
        (tmp_path / "install.yaml").write_text(yaml.safe_dump_all(objects))
        api.kubectl("apply", "-f", tmp_path / "install.yaml")
        return f"--from={tmp_path}/install.yaml"

    return apply


def migrate(driver, *flags, code=0):
    arguments = ("migrate", "-f", "-", "-ojson", *flags)
    return Plugin(driver.api.sandbox)(*arguments, stdin=json.dumps(driver.manifest()), code=code)


def plan_and_values(driver, *flags):
    plan = json.loads(migrate(driver, *flags).stdout)
    return plan, yaml.safe_load(plan["bundleDeployment"]["spec"].get("config", {}).get("values", "{}"))


def keys(lines):
    return {line.partition(":")[0] for line in lines}


def test_the_old_flags_become_values(driver, applied):
    old = applied("-skip_headers", "-cpu-device-mode", "individual", "--reserved-cpus=0")
    plan, values = plan_and_values(driver, old)
    assert (values.get("cpuDeviceMode"), values.get("reservedCPUs")) == ("individual", "0")
    assert keys(plan["untranslated"]) == {"--skip_headers"}


def test_the_spec_and_its_values_from_win_and_the_plan_says_what_that_does(api, driver, applied):
    old, metadata = applied("--group-by=socket", "--reserved-cpus=0"), {"name": driver.name}
    data = {"values.yaml": "reservedCPUs: 0-1"}
    api.apply({"kind": "ConfigMap", "metadata": {**metadata, "namespace": SYSTEM_NAMESPACE}, "data": data})
    driver.define(config={"valuesFrom": [{"configMap": metadata}], "values": "groupBy: numanode"})
    plan, values = plan_and_values(driver, old)
    assert values["groupBy"] == "numanode" and "reservedCPUs" not in values
    assert plan["overriddenValues"] == ["groupBy", "reservedCPUs"]
    assert sum("devices change once it has no claims" in line for line in plan["disruption"]) == 2


def test_a_setting_that_cannot_be_read_must_be_given(driver, applied):
    old = applied("--reserved-cpus=$(CPUS)")
    refusal = migrate(driver, old, code=2).stderr
    assert "--reserved-cpus comes from a variable. Set reservedCPUs in spec.config.values" in refusal
    assert plan_and_values(driver.define(values="reservedCPUs: 0-1"), old)[1]["reservedCPUs"] == "0-1"


@pytest.mark.parametrize("same_name", [True, False], ids=["same name", "another name"])
def test_upstreams_release_goes_on_and_its_daemon_set_is_handed_over(api, driver, new_bundle, tmp_path, same_name):
    old_driver.install_chart(api, tmp_path, driver.name, driver.namespace, "--set=args.groupBy=socket")
    plan, values = plan_and_values(driver if same_name else new_bundle().define(source=DRIVER_SOURCE))
    bundle = plan["bundleDeployment"]
    release = bundle["spec"].get("releaseName", bundle["metadata"]["name"])
    assert (bundle["spec"]["installNamespace"], release) == (driver.namespace, driver.name)
    assert any("The release stays" in line for line in plan["disruption"]) != same_name
    assert (plan["adopted"], values["groupBy"]) == (["DeviceClass dra.cpu"], "socket")
    [old] = bundle["spec"]["adopt"]["replaces"]
    assert (old["kind"], old["name"], old["by"]) == ("DaemonSet", driver.name, f"{driver.name}-plugin")
    assert sorted(line.split()[0] for line in plan["replaced"]) == sorted(old_driver.REPLACED)
    preview = Plugin(api.sandbox)("diff", "-f", "-", stdin=json.dumps(bundle), code=1).stderr
    assert "4 objects deleted" in preview


def test_values_that_were_written_for_upstreams_chart_are_translated(driver, applied):
    theirs = {
        "args": {"cpuDeviceMode": "individual", "hostnameOverride": "node"},
        "serviceAccount": {"annotations": {"team": "infra"}},
        "fullnameOverride": old_driver.NAME,
        "logLevel": 6,
    }
    plan, values = plan_and_values(driver.define(values=theirs), applied("--cpu-device-mode=individual"))
    assert (values["cpuDeviceMode"], values["logLevel"]) == ("individual", "debug")
    assert keys(plan["untranslated"]) == {"args.hostnameOverride", "serviceAccount", "fullnameOverride"}
