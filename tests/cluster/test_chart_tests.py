"""What happens in the cluster while a chart's tests run is not lost."""

import pytest

from tests.support.charts import CONFIG, chart, hook
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("controller")


def test_an_object_that_is_deleted_during_the_tests_comes_back(api, new_bundle):
    bundles = [new_bundle().apply(chart(CONFIG, hook("test")), helm={"test": True}) for _ in range(4)]
    for bundle in bundles:
        bundle.running_hook()
        api.delete("ConfigMap", "settings", bundle.namespace)
    for bundle in bundles:
        bundle.end_hook()
    eventually(lambda: all(bundle.get("ConfigMap", "settings") for bundle in bundles), timeout=30)


def test_a_persons_revision_during_the_tests_is_undone_and_not_tested(bundle):
    first = bundle.apply(chart(CONFIG, hook("test")), helm={"test": True}).end_hook()
    bundle.wait("Ready")
    bundle.apply(values={"greeting": "new"}).running_hook(other_than=first)
    bundle.helm("rollback", bundle.name, "1")
    bundle.end_hook(other_than=first)
    eventually(lambda: 4 in bundle.revisions() and bundle.greeting() == "new", timeout=30)
