"""One control plane for each test process, with a controller that tests can restart."""

import pytest

from tests.support.api import Api
from tests.support.controller import HELM_3, HELM_4, Controller


@pytest.fixture(scope="session")
def api(start_sandbox):
    return Api(start_sandbox(controller=False))


@pytest.fixture(scope="session")
def process(api, tmp_path_factory):
    """The controller, in whatever state the last test left it."""
    controller = Controller(api.sandbox, tmp_path_factory.mktemp("controller"))
    yield controller
    controller.kill()


@pytest.fixture
def controller(process):
    return process.ensure(helm=HELM_4)


@pytest.fixture(scope="module", params=[HELM_4, pytest.param(HELM_3, marks=pytest.mark.slow)], ids=["helm4", "helm3"])
def helm_version(request):
    return request.param


@pytest.fixture
def either_helm(process, helm_version):
    """The controller, once with each Helm."""
    return process.ensure(helm=helm_version)
