"""What `make release` refuses, before it builds anything. tests/node/test_in_cluster.py has the releases that work."""

import pytest

from provisioner import assets
from provisioner.api.errors import ProvisionerError
from provisioner.publish import engine
from provisioner.publish.release import Destination
from tests.support.checkout import Checkout
from tests.support.registry import registries


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with registries(tmp_path_factory.mktemp("registry")) as started:
        yield started


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "a checkout")


@pytest.mark.parametrize("written", ["r.example/a/b", " oci://R.example/a/b/ ", "https://r.example/a/b"])
def test_a_registry_may_be_written_as_people_copy_it(written):
    assert Destination.parse(written, "1.2.0-rc1").image == "r.example/a/b/bundle-provisioner:1.2.0-rc1"


@pytest.mark.parametrize(
    "written", ["", "team", "team/app", "me:hunter2@r.example/a", "r.example/A", "r.example/a:1", "r.example/a b;c"]
)
def test_a_bad_registry_is_refused_and_not_quoted(written):
    with pytest.raises(ProvisionerError, match="such as REGISTRY=") as refusal:
        Destination.parse(written, "1.2.0")
    assert "hunter2" not in str(refusal.value)


def test_a_version_that_no_chart_can_have_is_refused(checkout):
    checkout.set_version("1.2")
    assert "pyproject.toml: 1.2 is no version for a chart" in checkout.run("make release", check=False)


def test_a_version_is_taken_even_if_only_one_chart_has_it(checkout, started):
    checkout.set_version("1.2.0rc1")
    started.open.push_chart("half/charts", "dra-driver-cpu", "1.2.0-rc1")
    output = checkout.run(f"make release REGISTRY={started.open.host}/half", check=False)
    assert f"released already, as {started.open.host}/half/charts/dra-driver-cpu:1.2.0-rc1." in output


def test_a_registry_that_refuses_us_is_not_taken_for_an_empty_one(checkout, started):
    (checkout.folder / "ca.crt").write_text(started.authority)
    settings = {"SSL_CERT_FILE": str(checkout.folder / "ca.crt"), "DOCKER_CONFIG": str(checkout.folder)}
    output = checkout.run(f"make release REGISTRY={started.password.host}/a", check=False, **settings)
    assert "nothing was pushed" in output and "UNAUTHORIZED" in output and "Building" not in output


def test_a_stale_crd_is_refused(checkout):
    (checkout.folder / "bundles/bundle-provisioner/files" / assets.CRD.name).write_text("")
    assert "is out of date; run `make config`" in checkout.run("make release REGISTRY=127.0.0.1:1", check=False)


@pytest.mark.parametrize(("answer", "chosen"), [("exit 0", "docker"), ("exit 1", "buildah")])
def test_docker_is_used_only_where_an_engine_answers(tmp_path, monkeypatch, answer, chosen):
    for name in ("docker", "buildah"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{answer}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert engine.find().name == chosen
