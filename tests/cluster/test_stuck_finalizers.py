"""An object that a finalizer holds is waited for, and named."""

from tests.support.charts import CONFIG, SERVICE, chart
from tests.support.waiting import eventually

KEPT = "apiVersion: v1\nkind: Secret\nmetadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}\n"


def hold(bundle, kind="ConfigMap", name="settings", finalizers=("example.com/hold",)):
    bundle.api.patch(kind, name, bundle.namespace, {"metadata": {"finalizers": finalizers}})
    return f"{kind} {bundle.namespace}/{name} (finalizers: example.com/hold)"


def test_a_deletion_waits_for_a_finalizer_but_not_for_what_is_kept(api, bundle, either_helm):
    bundle.apply(chart(CONFIG, KEPT), helm={"wait": True}).wait("Ready")
    held = hold(bundle)
    hold(bundle, "Secret", "kept")
    api.delete("Secret", "kept", bundle.namespace)
    message = bundle.delete().wait("Ready", "Unknown", "Uninstalling", [held, "deletionPolicy: Orphan"])
    assert "Secret" not in message and "UninstallSucceeded" not in bundle.event_reasons()
    api.patch("BundleDeployment", bundle.name, "", {"spec": {"timeout": "1s"}})
    bundle.wait("Stalled", reason="UninstallFailed", saying=held)
    hold(bundle, finalizers=None)
    bundle.gone()
    assert bundle.event_reasons().count("UninstallSucceeded") == 1


def test_orphan_lets_go_and_the_next_bundle_gets_its_object_once_the_old_one_has_gone(api, bundle, controller):
    bundle.apply(chart(CONFIG, SERVICE), drift={"mode": "Disabled"}).wait("Ready")
    held, old = hold(bundle), bundle.uid("ConfigMap", "settings")
    bundle.delete().wait("Ready", "Unknown", saying=held)
    api.patch("BundleDeployment", bundle.name, "", {"spec": {"deletionPolicy": "Orphan"}})
    bundle.gone()

    bundle.apply().wait("Ready", "False", saying=["still being deleted", held])
    assert bundle.revisions() == {}
    hold(bundle, finalizers=None)
    bundle.wait("Ready")
    assert bundle.uid("ConfigMap", "settings") != old and bundle.revisions() == {1: "deployed"}


def test_an_upgrade_waits_for_the_object_that_it_drops(bundle, controller):
    bundle.apply(chart(CONFIG, SERVICE), onFailure="Rollback").wait("Ready")
    held = hold(bundle)
    bundle.apply(chart(SERVICE)).wait("Ready", "False", "Progressing", held)
    bundle.apply(timeout="1s").wait("Ready", "False", "ReconcileFailed", held)
    hold(bundle, finalizers=None)
    bundle.wait("Ready")
    eventually(lambda: "leftovers" not in bundle.status())
    assert bundle.revisions() == {1: "superseded", 2: "deployed"}


def test_what_holds_a_namespace_is_named_to_those_that_need_it(api, bundle, new_bundle, controller):
    guest = new_bundle()
    api.apply({"kind": "ConfigMap", "metadata": {"name": "other", "namespace": bundle.namespace}})
    held = hold(bundle, name="other")
    api.delete("Namespace", bundle.namespace)
    eventually(lambda: "example.com/hold" in str(api.get("Namespace", bundle.namespace)["status"]))
    guest.apply(chart(CONFIG.replace("settings}", f"settings, namespace: {bundle.namespace}}}")))
    bundle.apply(chart(CONFIG)).wait("Ready", "False", saying=["spec.installNamespace", held])
    guest.wait("Ready", "False", saying=["its namespace is being deleted", held])
    hold(bundle, name="other", finalizers=None)
