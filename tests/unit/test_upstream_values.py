"""Upstream's flags and values become ours, and the rest is named."""

import pytest

from provisioner.cli.bundle.changes import upstream_values


def daemon_set(*arguments, **pod):
    spec = {"containers": [{"name": "dracpu", "args": list(arguments)}], **pod}
    template = {"metadata": {"labels": {"app": "dracpu", "team": "infra"}}, "spec": spec}
    return {"kind": "DaemonSet", "spec": {"template": template}}


@pytest.mark.parametrize(
    "arguments",
    [
        ["/dracpu", "--cpu-device-mode=individual", "--reserved-cpus=0", "--v=6", "--expose-pcie-roots"],
        ["/dracpu", "--expose-pcie-roots", "-cpu-device-mode", "individual", "-reserved-cpus", "0", "-v", "6"],
        ["sh", "-c", "exec /dracpu --cpu-device-mode=individual --reserved-cpus '0' --v=6"],
    ],
)
def test_flags_are_read_as_go_reads_them(arguments):
    found = upstream_values.from_daemon_set(daemon_set(*arguments))
    expected = {"cpuDeviceMode": "individual", "groupBy": "numanode", "reservedCPUs": "0", "logLevel": "debug"}
    assert (found.values, found.untranslated) == (expected | {"podLabels": {"team": "infra"}}, [])


def test_what_has_no_counterpart_is_named():
    volumes = [{"hostPath": {"path": "/data/kubelet/plugins_registry/"}}]
    live = daemon_set("/dracpu", "--hostname-override=a", "--reserved-cpus=$(CPUS)", volumes=volumes)
    found = upstream_values.from_daemon_set(live)
    assert [line.partition(":")[0] for line in found.untranslated] == ["--hostname-override", "--reserved-cpus"]
    assert (found.values["cpuDeviceMode"], found.values["kubeletRootDir"]) == ("grouped", "/data/kubelet")


def test_upstreams_values_are_translated_and_ours_pass():
    given = {
        "args": {"logLevel": 4, "groupBy": "socket", "reservedCPUs": "", "hostnameOverride": ""},
        "serviceAccount": {"annotations": {"a": "b"}},
        "rbac": {"create": True},
        "fullnameOverride": "cpus",
        "webhook": {"replicas": 2},
    }
    found = upstream_values.from_values(given, "cpus")
    assert found.values == {"logLevel": "info", "groupBy": "socket", "webhook": {"replicas": 2}}
    assert [line.partition(":")[0] for line in found.untranslated] == ["serviceAccount", "fullnameOverride"]
