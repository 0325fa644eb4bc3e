"""What fuzzing has found, each as a user would meet it."""

import asyncio
import base64
import gzip
import json

import pytest

from driver import cpuset
from provisioner.access.proxies import Proxy, ProxyError
from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.api.spec import parse_duration
from provisioner.helm.records import Records
from provisioner.sources.git import address
from provisioner.sources.registry import credentials, reference


@pytest.mark.parametrize("host", ["a.example:65536", "a.example:0", "[::1]:0000", "[1.2]", "[:::]:5000"])
def test_a_registry_that_cannot_be_dialled_is_refused(host):
    with pytest.raises(SourceError, match="a host, with an optional port"):
        reference.parse(f"{host}/app")


@pytest.mark.parametrize(
    "config",
    [*(json.dumps({"a.example": {"registrytoken": f"a{odd}b"}}) for odd in "\x7f\n\ud800"), "[" * 5000],
    ids=["control", "line break", "surrogate", "nesting"],
)
def test_a_pull_secret_that_cannot_be_used_is_refused(config):
    with pytest.raises(SourceError, match="not a valid Docker config"):
        credentials.find("pull", {".dockerconfigjson": config.encode()}, reference.parse("a.example/app"))


@pytest.mark.parametrize("text", ["9" * 400 + "s", "\N{ARABIC-INDIC DIGIT THREE}s"], ids=["endless", "other digits"])
def test_a_duration_that_go_refuses_is_refused(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


@pytest.mark.parametrize("text", ["xn--s20ms", "socks5://[::1]@"])
def test_a_malformed_proxy_is_refused_by_name(text):
    with pytest.raises(ProxyError, match="HTTPS_PROXY is not a valid address"):
        Proxy.parse(text, "HTTPS_PROXY")


@pytest.mark.parametrize("text", ["ssh://[1]/app", "https://[1.2.3.4]/app", "git@[:]:app"])
def test_a_git_host_in_brackets_is_an_ipv6_address(text):
    with pytest.raises(SourceError, match="not a valid address"):
        address.parse(text)


def test_overlapping_ranges_of_cpus_count_once():
    assert cpuset.parse("7-9,0-4,2-3,3-5,9,0") == {0, 1, 2, 3, 4, 5, 7, 8, 9}


@pytest.mark.parametrize(
    "fields",
    ["[" * 5000, "[]", '{"chart": null}', '{"chart": {}}', '{"chart": {}, "info": {}, "manifest": 1}'],
    ids=["nesting", "a list", "no chart", "no info", "no manifest"],
)
def test_a_record_of_another_shape_is_reported_as_damaged(fields):
    class Cluster:
        async def get(self, _):
            metadata = {"namespace": "apps", "name": "record", "labels": {"version": "1", "status": "deployed"}}
            metadata |= {"creationTimestamp": "2024-01-01T00:00:00Z", "resourceVersion": "1", "uid": "1"}
            packed = base64.b64encode(gzip.compress(fields.encode()))
            return {"metadata": metadata, "data": {"release": base64.b64encode(packed)}}

    with pytest.raises(ProvisionerError, match="apps/record is damaged"):
        asyncio.run(Records(Cluster(), "apps", "app").read(1))
