"""Helm's records are deleted, the status is gone, or a backup is restored with new UIDs."""

import pytest

from tests.support import charts
from tests.support.charts import CONFIG, VOLUME, chart
from tests.support.objects import (
    assert_deleted,
    assert_stay,
    claim,
    create,
    down,
    failing_hook,
    follow,
    inventory,
    lose_records,
    lose_status,
    password_hook,
    records,
    restore,
    template,
    wait_for_warning,
    wait_until_deleted,
    wait_until_kept,
    warnings,
    within,
)
from tests.support.waiting import eventually

HOOKS = password_hook("pre-install"), password_hook("post-install", "seeded")
# Charts also tell an install from an upgrade by themselves.
TOKEN = """\
apiVersion: v1
kind: Secret
metadata: {name: token}
data:
{{- if .Release.IsInstall }}
  token: {{ randAlphaNum 16 | b64enc }}
{{- else }}
  token: {{ (lookup "v1" "Secret" .Release.Namespace "token").data.token }}
{{- end }}
"""
APP = chart(CONFIG, VOLUME, TOKEN, *HOOKS)


def installed_app(bundle):
    """Return the release's objects, and what its hooks made."""
    bundle.apply(APP).installed()
    own = ("ConfigMap", "settings"), ("PersistentVolumeClaim", "data"), ("Secret", "token")
    return [follow(bundle, *place) for place in own], [
        follow(bundle, "Secret", name) for name in ("password", "seeded")
    ]


def token(bundle):
    return bundle.get("Secret", "token")["data"]["token"]


def wait_for_a_record(bundle):
    eventually(lambda: "deployed" in bundle.revisions().values())
    bundle.installed()


def test_deleted_records_are_rebuilt_without_the_install_hooks(bundle, either_helm):
    own, products = installed_app(bundle)
    before = token(bundle)
    lose_records(bundle)
    wait_for_a_record(bundle)
    assert_stay(*own, *products)
    assert token(bundle) == before

    bundle.apply(values={"greeting": "later"}).installed()
    assert bundle.greeting() == "later"
    assert_stay(*own, *products)
    bundle.delete().gone()
    assert_deleted(*own)


@pytest.mark.parametrize("with_records", [True, False], ids=["with-records", "without-records"])
def test_a_restored_backup_is_recognised(bundle, controller, with_records):
    own, products = installed_app(bundle)
    before = token(bundle)
    with down(controller):
        if not with_records:
            lose_records(bundle)
        restored = restore(bundle, *own, *products, *records(bundle))
    wait_for_a_record(bundle)
    assert_stay(*restored)
    assert token(bundle) == before
    assert not with_records or bundle.revisions() == {1: "deployed"}
    bundle.delete().gone()
    assert_deleted(*restored[: len(own)])


def test_records_and_status_lost_together_with_a_changed_spec_keep_the_data(bundle, controller):
    (_, data, _), products = installed_app(bundle)
    with down(controller):
        lose_records(bundle)
        lose_status(bundle)
        bundle.apply(chart(CONFIG, TOKEN, *HOOKS), {"greeting": "later"})
    wait_for_a_record(bundle)
    assert bundle.greeting() == "later"
    assert_stay(data, *products)


def test_what_only_a_lost_record_listed_is_still_dropped_by_an_upgrade_and_a_deletion(bundle, controller):
    (settings, data, _), _ = installed_app(bundle)
    with down(controller):
        lose_records(bundle)
        bundle.apply(chart(TOKEN, *HOOKS))
    wait_for_a_record(bundle)
    wait_until_deleted(settings)
    assert_stay(data)
    bundle.delete().gone()
    assert_deleted(data)


def test_a_bundle_deleted_without_its_records_removes_its_objects(bundle, controller):
    own, _ = installed_app(bundle)
    with down(controller):
        lose_records(bundle)
        bundle.delete()
    bundle.gone()
    assert_deleted(*own)


def test_a_release_that_was_uninstalled_by_hand_is_installed_with_its_hooks(bundle, controller):
    _, products = installed_app(bundle)
    with down(controller):
        bundle.helm("uninstall", bundle.name, "--wait")
    wait_for_a_record(bundle)
    assert [product.fate() for product in products] == ["replaced", "replaced"]


def test_a_first_install_that_never_finished_runs_its_hooks_after_its_records_are_lost(bundle, controller):
    bundle.apply(chart(CONFIG, charts.SERVICE, *HOOKS), {"bad": True}).wait("Installed", "False", "InstallFailed")
    assert bundle.get("ConfigMap", "settings") and bundle.get("Secret", "seeded") is None
    with down(controller):
        lose_records(bundle)
        bundle.apply(values={"bad": False})
    wait_for_a_record(bundle)
    assert bundle.get("Secret", "seeded")


@pytest.mark.parametrize("loss", ["the bundle's UID", "every UID", "every UID and the records"])
@pytest.mark.slow
def test_a_restored_bundle_in_mid_adoption_deletes_none_of_the_users_objects(api, bundle, controller, loss):
    users = [create(api, text, namespace=bundle.namespace) for text in (template("ConfigMap", "settings"), VOLUME)]
    files = chart(CONFIG, VOLUME, failing_hook("post-install,post-upgrade"))
    bundle.apply(files, adopt={"enabled": True}).wait("Installed", "False", saying="post-install")
    with down(controller):
        if loss == "every UID and the records":
            lose_records(bundle)
        if loss == "the bundle's UID":
            restore(bundle)
        else:
            users = restore(bundle, *users, *records(bundle))[: len(users)]
    bundle.wait("Installed", "False")
    bundle.delete().gone()
    assert_stay(*users)


def test_a_restored_bundle_in_mid_adoption_of_a_release_does_not_uninstall_it(bundle, controller, tmp_path):
    bundle.helm("install", bundle.name, charts.write(chart(CONFIG, VOLUME), tmp_path))
    users = follow(bundle, "ConfigMap", "settings"), follow(bundle, "PersistentVolumeClaim", "data"), *records(bundle)
    files = chart(CONFIG, VOLUME, failing_hook("post-upgrade"))
    bundle.apply(files, adopt={"enabled": True}).wait("Installed", "False", saying="post-upgrade")
    with down(controller):
        restore(bundle)
        bundle.delete()
    bundle.gone()
    assert_stay(*users)


def test_a_restored_bundle_whose_adoption_was_complete_deletes_its_objects(api, bundle, controller):
    settings = create(api, template("ConfigMap", "settings"), namespace=bundle.namespace)
    bundle.apply(chart(CONFIG), adopt={"enabled": True}).wait("Ready")
    with down(controller):
        restore(bundle)
    bundle.wait("Ready")
    bundle.delete().gone()
    assert_deleted(settings)


def test_a_lost_status_comes_back_by_itself(bundle, controller):
    bundle.apply(chart(CONFIG)).wait("Ready")
    lose_status(bundle)
    bundle.wait("Ready")


def test_a_failed_upgrade_whose_earlier_records_are_lost_is_not_installed_anew(bundle, either_helm):
    own, products = installed_app(bundle)
    bundle.apply(chart(CONFIG, VOLUME, TOKEN, *HOOKS, failing_hook("pre-upgrade"))).wait("Installed", "False")
    with down(either_helm):
        follow(bundle, "Secret", f"sh.helm.release.v1.{bundle.name}.v1").delete()
        bundle.apply(APP)
    wait_for_a_record(bundle)
    assert_stay(*own, *products)


def test_a_release_of_only_hooks_and_kept_objects_is_recognised_but_not_after_its_deletion(bundle, controller):
    files = chart(claim("data", annotations={"helm.sh/resource-policy": "keep"}), *HOOKS)
    bundle.apply(files).installed()
    password = follow(bundle, "Secret", "password")
    lose_records(bundle)
    wait_for_a_record(bundle)
    assert_stay(password)
    bundle.delete().gone()
    bundle.apply().installed(revision=1)
    assert password.fate() == "replaced"


def test_a_release_whose_namespace_was_deleted_is_installed_with_its_hooks(api, bundle, controller):
    bundle.apply(chart(CONFIG, charts.CLUSTER_ROLE, *HOOKS), createNamespace=True).installed()
    with down(controller):
        follow(bundle, "Namespace", bundle.namespace).delete()
    wait_for_a_record(bundle)
    assert bundle.get("Secret", "password")


def test_what_an_abandoned_adoption_added_is_not_taken_for_a_live_release(api, bundle, controller):
    create(api, template("ConfigMap", "settings"), namespace=bundle.namespace)
    bundle.apply(chart(CONFIG, VOLUME, failing_hook("post-install")), adopt={"enabled": True}).wait(
        "Installed", "False"
    )
    bundle.delete().gone()
    bundle.apply(chart(CONFIG, VOLUME, *HOOKS)).installed(revision=1)
    assert bundle.get("Secret", "seeded")


@pytest.mark.parametrize("with_records", [True, False], ids=["with-records", "without-records"])
@pytest.mark.slow
def test_without_the_inventory_too_an_adoption_counts_as_unfinished(api, bundle, controller, with_records):
    settings = create(api, template("ConfigMap", "settings"), namespace=bundle.namespace)
    files = chart(CONFIG, failing_hook("post-install,post-upgrade"))
    bundle.apply(files, adopt={"enabled": True}).wait("Installed", "False", saying="post-install")
    with down(controller):
        inventory(bundle).delete()
        if not with_records:
            lose_records(bundle)
        restore(bundle)
    bundle.wait("Installed", "False", saying="post-")
    bundle.delete().gone()
    assert_stay(settings)


def test_a_damaged_inventory_is_named_and_then_made_again_from_the_records(bundle, controller):
    bundle.apply(chart(CONFIG, VOLUME)).installed()
    data, stored = follow(bundle, "PersistentVolumeClaim", "data"), inventory(bundle)
    wait_until_kept(bundle.apply(chart(CONFIG)), data)
    with down(controller):
        stored.patch({"data": {"inventory.json": "{"}})
        lose_status(bundle)
    bundle.wait("Ready", "False", saying=[stored.name, "damaged"])
    stored.delete()
    wait_until_kept(bundle, data)


def test_with_neither_records_nor_inventory_a_deletion_takes_nothing_and_says_so(bundle, controller):
    bundle.apply(chart(CONFIG)).installed()
    settings = follow(bundle, "ConfigMap", "settings")
    with down(controller):
        lose_records(bundle)
        inventory(bundle).delete()
        bundle.delete()
    bundle.gone()
    assert_stay(settings)
    wait_for_warning(bundle, "nothing was deleted")


def test_a_restore_whose_first_attempt_fails_runs_no_install_hook(api, bundle, controller):
    bundle.restrict("configmaps").apply(chart(CONFIG, password_hook("pre-install"))).installed()
    password = follow(bundle, "Secret", "password")
    with down(controller):
        lose_records(bundle)
        restore(bundle)
        bundle.restrict()  # Its Role is not back in full yet.
    bundle.wait("Installed", "False", saying="forbidden")
    bundle.restrict("configmaps")
    wait_for_a_record(bundle)
    assert_stay(password)


def test_losing_the_record_of_an_install_that_succeeded_at_the_second_try_runs_no_hook(bundle, controller):
    files = chart(CONFIG, charts.SERVICE, password_hook("pre-install"))
    bundle.apply(files, {"bad": True}).wait("Installed", "False", "InstallFailed")
    bundle.apply(values={"bad": False}).installed()
    password = follow(bundle, "Secret", "password")
    with down(controller):
        follow(bundle, "Secret", f"sh.helm.release.v1.{bundle.name}.v{max(bundle.revisions())}").delete()
    wait_for_a_record(bundle)
    assert_stay(password)


def test_a_deleted_namespace_gets_its_install_hooks_although_a_role_elsewhere_is_left(bundle, controller):
    role = within("kube-system", template("Role", bundle.name, "rbac.authorization.k8s.io/v1"))
    bundle.apply(chart(CONFIG, role, password_hook("pre-install")), createNamespace=True).installed()
    with down(controller):
        follow(bundle, "Namespace", bundle.namespace).delete()
    wait_for_a_record(bundle)
    assert bundle.get("Secret", "password"), warnings(bundle)


def test_a_secret_that_is_rendered_only_once_outlives_lost_records(bundle, controller):
    once = "{{ if .Release.IsInstall }}\n" + template("Secret", "key") + "{{ end }}"
    bundle.apply(chart(CONFIG, once)).wait("Ready")
    key = follow(bundle, "Secret", "key")
    lose_records(bundle)
    wait_for_a_record(bundle)
    wait_until_kept(bundle, key)
    assert_stay(key)
    bundle.delete().gone()
    assert_deleted(key)


def test_an_orphaned_adoption_that_is_declared_again_without_adopt_deletes_nothing(api, bundle, controller):
    users = [create(api, text, namespace=bundle.namespace) for text in (template("ConfigMap", "settings"), VOLUME)]
    files = chart(CONFIG, VOLUME, failing_hook("post-install,post-upgrade"))
    bundle.apply(files, adopt={"enabled": True}).wait("Installed", "False", saying="post-install")
    api.kubectl("delete", "bd", bundle.name, "--cascade=orphan", "--wait=false")
    bundle.gone()
    bundle.apply(adopt=None).wait("Installed", "False")
    bundle.delete().gone()
    assert_stay(*users)


def test_a_kept_claim_does_not_make_a_fresh_install_skip_its_hooks(api, bundle, controller):
    bundle.apply(chart(CONFIG, VOLUME)).installed()
    wait_until_kept(bundle.apply(chart(CONFIG)), follow(bundle, "PersistentVolumeClaim", "data"))
    with down(controller):
        api.patch("BundleDeployment", bundle.name, "", {"metadata": {"finalizers": None}})
        bundle.delete().gone()
        bundle.helm("uninstall", bundle.name, "--wait")
    bundle.apply(chart(CONFIG, password_hook("pre-install"))).installed()
    assert bundle.get("Secret", "password"), warnings(bundle)


def test_an_inventory_that_is_deleted_comes_back(bundle, controller):
    bundle.apply(chart(CONFIG)).wait("Ready")
    settings = follow(bundle, "ConfigMap", "settings")
    stored = inventory(bundle)
    bundle.api.delete("ConfigMap", stored.name, stored.namespace)
    eventually(lambda: bundle.api.get("ConfigMap", stored.name, stored.namespace))
    with down(controller):
        lose_records(bundle)
        bundle.delete()
    bundle.gone()
    assert_deleted(settings)


def test_a_kept_claim_is_still_known_after_the_bundle_was_orphaned_and_made_again(api, bundle, controller):
    bundle.apply(chart(CONFIG, VOLUME), helm={"historyLimit": 2}).installed()
    data = follow(bundle, "PersistentVolumeClaim", "data")
    for revision in (2, 3, 4):
        bundle.apply(chart(CONFIG), {"greeting": f"n{revision}"}).installed(revision=revision)
    api.kubectl("delete", "bd", bundle.name, "--cascade=orphan", "--wait=false")
    bundle.gone()
    bundle.apply().wait("Ready")
    bundle.delete().gone()
    assert_deleted(data)


@pytest.mark.parametrize(("spec", "fate"), [("unchanged", "stays"), ("changed", "replaced")])
def test_a_rebuild_runs_the_upgrade_hooks_only_for_a_change(bundle, controller, spec, fate):
    bundle.apply(chart(CONFIG, password_hook("pre-install,pre-upgrade"))).wait("Ready")
    password = follow(bundle, "Secret", "password")
    with down(controller):
        lose_records(bundle)
        if spec == "changed":
            bundle.apply(values={"greeting": "later"})
    wait_for_a_record(bundle)
    assert password.fate() == fate
