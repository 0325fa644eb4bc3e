"""A hub and three members for each test process. They are real control planes, each with a real controller."""

import pytest

from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.api.set_names import CLUSTER
from tests.support.api import Api
from tests.support.controller import Controller
from tests.support.fleet import Set, Site
from tests.support.plugin import Plugin


@pytest.fixture(scope="package")
def api(start_sandbox):
    api = Api(start_sandbox(controller=False))
    yield api
    api.sandbox.down()


@pytest.fixture(scope="package")
def process(api, tmp_path_factory):
    controller = Controller(api.sandbox, tmp_path_factory.mktemp("hub"))
    yield controller
    controller.kill()


@pytest.fixture(scope="package")
def members(api, start_sandbox, tmp_path_factory):
    sites = []
    for name in ("oslo", "lima", "pune"):
        sandbox = start_sandbox(controller=False)
        sandbox.services.stop("kube-scheduler")  # No pod is placed, and four planes share the machine.
        sites.append(Site(api, name, sandbox, Controller(sandbox, tmp_path_factory.mktemp(name))))
    yield sites
    for site in sites:
        site.controller.kill()
        site.api.sandbox.down()


@pytest.fixture
def hub(process):
    return process.ensure(flags=("--fleet",))


@pytest.fixture
def sites(api, members):
    """All are in the tier edge, and oslo is in the stage canary."""
    for site in members:
        site.controller.ensure()
        site.line.mend()
        site.register(tier="edge", **({"stage": "canary"} if site.name == "oslo" else {}))
    yield members
    for secret in api.list("Secret", SYSTEM_NAMESPACE, labelSelector=CLUSTER):
        api.delete("Secret", secret["metadata"]["name"], SYSTEM_NAMESPACE)


@pytest.fixture
def new_set(api, web, sites, hub):
    made = []

    def make(name=None):
        made.append(Set(api, web, name))
        return made[-1]

    yield make
    for bundle_set in made:
        path = api.path("BundleSet", bundle_set.name)
        api.request("PATCH", path, {"spec": {"deletionPolicy": "Orphan"}}, "application/merge-patch+json")
        bundle_set.delete()
        api.request("PATCH", path, {"metadata": {"finalizers": None}}, "application/merge-patch+json")


@pytest.fixture
def edge(new_set):
    return new_set()


@pytest.fixture
def plugin(api):
    return Plugin(api.sandbox)
