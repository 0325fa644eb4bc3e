"""One sandbox with a node for each test process."""

import pytest

from tests.support.api import Api
from tests.support.driver import Driver
from tests.support.pods import plugin_pods
from tests.support.waiting import eventually


@pytest.fixture(scope="package")
def api(start_sandbox):
    api = Api(start_sandbox(node=True))
    yield api
    api.sandbox.down()  # Even an idle node slows the other tests down.


@pytest.fixture(scope="module")
def installed(api):
    driver = Driver(api)
    yield driver
    driver.delete().gone()
    eventually(lambda: not plugin_pods(api))
