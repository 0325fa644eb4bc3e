"""One sandbox with a node for each test process."""

import pytest

from tests.support.api import Api


@pytest.fixture(scope="session")
def api(start_sandbox):
    return Api(start_sandbox(node=True))
