"""Upstream's flags and values become ours, and the rest is named."""

import pytest

from provisioner.cli.bundle.changes import upstream_flags, upstream_values


def daemon_set(*arguments, container=None, **pod):
    container = {"name": "dracpu", "image": "mirror.example/cpu:v0.2.0", "args": list(arguments), **(container or {})}
    spec = {"containers": [container], **pod}
    template = {"metadata": {"labels": {"app": "dracpu", "team": "infra"}}, "spec": spec}
    return {"kind": "DaemonSet", "metadata": {"name": "cpus"}, "spec": {"template": template}}


@pytest.mark.parametrize(
    "arguments",
    [
        ["/dracpu", "--cpu-device-mode=individual", "--reserved-cpus=0", "--v=6", "--expose-pcie-roots"],
        ["/dracpu", "--expose-pcie-roots", "-cpu-device-mode", "individual", "-reserved-cpus", "0", "-v", "6"],
        ["sh", "-c", "exec /dracpu --cpu-device-mode=individual --reserved-cpus '0' --v=6"],
        ["sh", "-c", "# Start.\nexec /dracpu \\\n  -v 6 -reserved-cpus 0 \\\n  -cpu-device-mode=individual; ls -l"],
        ["dracpu", "--cpu-device-mode=grouped", "--cpu-device-mode=$(MODE)", "-v=6", "-reserved-cpus=0"],
        ["sh", "-c", 'dracpu --cpu-device-mode "${MODE}" $MORE'],
        ["/dracpu", "-v=6", "-reserved-cpus=0", "-cpu-device-mode=individual", "--", "--group-by=socket"],
    ],
)
def test_flags_are_read_as_go_reads_them(arguments):
    env = [{"name": "MODE", "value": "individual"}, {"name": "MORE", "value": "-v=6 -reserved-cpus=0"}]
    found = upstream_values.from_daemon_set(daemon_set(*arguments, container={"env": env}))
    expected = {"cpuDeviceMode": "individual", "groupBy": "numanode", "reservedCPUs": "0", "logLevel": "debug"}
    assert (found.values, found.untranslated) == (expected | {"podLabels": {"team": "infra"}}, [])


def test_what_has_no_counterpart_is_named():
    volumes = [{"hostPath": {"path": "/data/kubelet/plugins_registry/"}}]
    live = daemon_set("/dracpu", "--hostname-override=a", "-skip_headers", "-group-by=socket", volumes=volumes)
    found = upstream_values.from_daemon_set(live)
    assert [line.partition(":")[0] for line in found.untranslated] == ["--hostname-override", "--skip_headers"]
    assert (found.values["groupBy"], found.values["kubeletRootDir"]) == ("socket", "/data/kubelet")


def test_without_arguments_upstreams_defaults_count():
    found = upstream_values.from_daemon_set(daemon_set())
    assert (found.values["cpuDeviceMode"], found.values["groupBy"]) == ("grouped", "numanode")
    assert upstream_flags.container_of(daemon_set("--v=4", container={"name": "other"})) is None


@pytest.mark.parametrize(
    ("arguments", "unknown"),
    [
        (["/dracpu", "--reserved-cpus=$(CPUS)"], {"reservedCPUs"}),
        (["sh", "-c", "/dracpu --reserved-cpus=$(cat /etc/cpus) --group-by=socket"], {"reservedCPUs"}),
        (["/dracpu", "--group-by=socket", "$(MORE)"], {"cpuDeviceMode", "groupBy", "reservedCPUs"}),
        (["/dracpu", "--group-by=socket", "--config=/on/the/host"], {"cpuDeviceMode", "reservedCPUs"}),
    ],
)
def test_what_only_the_container_knows_is_not_guessed(arguments, unknown):
    found = upstream_values.from_daemon_set(daemon_set(*arguments))
    assert found.unknown.keys() == unknown and unknown.isdisjoint(found.values)


@pytest.mark.parametrize(
    ("mount", "source"),
    [
        ({"mountPath": "/etc/dracpu/"}, {"items": [{"key": "cpus", "path": "config.yaml"}]}),
        ({"mountPath": "/etc/dracpu/config.yaml", "subPath": "cpus"}, {}),
    ],
)
def test_a_flag_wins_over_the_file_of_config(mount, source):
    live = daemon_set(
        *("/dracpu", "--config=/etc/dracpu/config.yaml", "--group-by=socket"),
        container={"volumeMounts": [{"name": "config", **mount}]},
        volumes=[{"name": "config", "configMap": {"name": "settings", **source}}],
    )
    assert upstream_values.config_place(live) == ("settings", "cpus")
    found = upstream_values.from_daemon_set(live, {"groupBy": "machine", "reservedCPUs": "0-1"})
    assert (found.values["groupBy"], found.values["reservedCPUs"], found.unknown) == ("socket", "0-1", {})


def test_upstreams_values_are_translated_and_ours_pass():
    given = {
        "args": {"logLevel": 4, "groupBy": "socket", "reservedCPUs": "", "hostnameOverride": ""},
        "serviceAccount": {"annotations": {"a": "b"}},
        "rbac": {"create": True},
        "fullnameOverride": "cpus",
        "image": {"tag": "v0.2.0"},
        "webhook": {"replicas": 2},
    }
    found = upstream_values.from_values(given, daemon_set("/dracpu"))
    assert found.values == {"logLevel": "info", "groupBy": "socket", "webhook": {"replicas": 2}}
    assert [line.partition(":")[0] for line in found.untranslated] == ["serviceAccount", "fullnameOverride", "image"]
