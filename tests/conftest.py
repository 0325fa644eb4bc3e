"""Shared fixtures. Each folder of tests on a real cluster says which sandbox its `api` is."""

import os
import signal

import pytest

from provisioner.api.errors import ProvisionerError
from provisioner.sandbox.cluster import Sandbox
from tests.support.bundles import Bundle, named
from tests.support.git import GitWeb, Repository
from tests.support.web import Web

# A shell's background job ignores SIGINT, and so would every child that a test sends Ctrl-C to.
signal.signal(signal.SIGINT, signal.default_int_handler)
# The run is bound by CPU, and with more garbage Kubernetes' programs need about a tenth less of it.
os.environ.setdefault("GOGC", "400")


@pytest.fixture(scope="session")
def start_sandbox(tmp_path_factory):
    """Start a sandbox that ends with the test run, even a killed one."""
    started = []

    def start(**options):
        sandbox = Sandbox(tmp_path_factory.mktemp("sandbox"))
        try:
            sandbox.up(attached=True, **options)
        except ProvisionerError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No cluster: {error}")
        started.append(sandbox)
        return sandbox

    yield start
    for sandbox in started:
        sandbox.down()


@pytest.fixture
def web():
    with Web() as server:
        yield server


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "repo")


@pytest.fixture
def git_server(tmp_path):
    with GitWeb(tmp_path) as server:
        yield server


@pytest.fixture
def new_bundle(api, web):
    made = []

    def make(name=None, namespace=None, make_namespace=True):
        bundle = Bundle(api, web, name or named(), namespace)
        if make_namespace:
            bundle.make_namespace()
        made.append(bundle)
        return bundle

    yield make
    for bundle in made:  # Without an uninstall, so that no hook can hold up later tests.
        path = api.path("BundleDeployment", bundle.name)
        api.request("PATCH", path, {"spec": {"deletionPolicy": "Orphan"}}, "application/merge-patch+json")
        bundle.delete()
        api.request("PATCH", path, {"metadata": {"finalizers": None}}, "application/merge-patch+json")
        for pod in api.list("Pod", bundle.namespace, fieldSelector="spec.nodeName=,status.phase=Pending"):
            failed = {"status": {"phase": "Failed"}}
            path = api.path("Pod", pod["metadata"]["name"], bundle.namespace) + "/status"
            if not pod["metadata"].get("ownerReferences"):
                api.request("PATCH", path, failed, "application/merge-patch+json")


@pytest.fixture
def bundle(new_bundle):
    return new_bundle()
