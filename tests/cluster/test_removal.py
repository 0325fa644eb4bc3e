"""Deleting a bundle removes all that is its own, and nothing else."""

import json

import pytest
import yaml

from tests.support import kinds
from tests.support import released as last_release
from tests.support.bundles import describe
from tests.support.charts import CLUSTER_ROLE, CONFIG, DEPLOYMENT, VOLUME, chart, tgz
from tests.support.controller import HELM_3
from tests.support.objects import (
    OWNER,
    anchor,
    assert_deleted,
    assert_stay,
    copy,
    create,
    down,
    failing_hook,
    follow,
    following,
    give,
    inventory,
    lose_status,
    password_hook,
    records,
    template,
    volume,
    wait_for_warning,
    wait_until_deleted,
    warnings,
    within,
)
from tests.support.waiting import eventually

LOGIN = template("Secret", "login", stringData={"user": "app"})
SPACE = template("Namespace", "{{ .Release.Name }}-space")


def gone_or_blocked(bundle):
    """Wait for either end of a deletion. Return the message of a blocked one, or "" if the bundle has gone."""

    def check():
        body = bundle.body()
        conditions = body["status"]["conditions"] if body else []
        failures = [found["message"] for found in conditions if (found["type"], found["status"]) == ("Stalled", "True")]
        stale = body and body["status"].get("observedGeneration") != body["metadata"]["generation"]
        assert body is None or (failures and not stale), describe(body)
        return failures or [""]

    return eventually(check)[0]


@pytest.mark.parametrize("before", ["nothing", "a failed upgrade", "the namespace's deletion"])
@pytest.mark.slow
def test_copies_with_all_our_marks_outlive_the_bundle(api, new_bundle, controller, before):
    bundle, elsewhere = new_bundle(), new_bundle()
    bundle.apply(chart(LOGIN, VOLUME, CLUSTER_ROLE)).installed()
    role = follow(bundle, "ClusterRole", bundle.name)
    originals = follow(bundle, "Secret", "login"), follow(bundle, "PersistentVolumeClaim", "data")
    copies = [copy(role, name=f"{bundle.name}-copy")]
    copies += [copy(original, namespace=elsewhere.namespace) for original in originals]
    if before == "the namespace's deletion":
        api.delete("Namespace", bundle.namespace)
        eventually(lambda: bundle.revisions() == {})
    else:
        copies += [copy(original, name="backup") for original in originals]
    if before == "a failed upgrade":
        bundle.apply(chart(LOGIN, failing_hook("pre-upgrade"))).wait("Installed", "False", "UpgradeFailed")

    bundle.delete().gone()
    assert_stay(*copies)
    assert_deleted(role, *originals)


def test_what_now_belongs_to_a_bundle_a_release_or_a_person_stays(api, bundle, controller):
    names = "relabelled", "released", "remade", "own"
    files = chart(VOLUME, *(template("ConfigMap", name) for name in names))
    bundle.apply(files, drift={"mode": "Disabled"}).installed()
    relabelled, released, remade, own = (follow(bundle, "ConfigMap", name) for name in names)
    data = follow(bundle, "PersistentVolumeClaim", "data")
    give(data, "another")
    relabelled.patch({"metadata": {"labels": {OWNER: "another"}}})
    released.patch({"metadata": {"annotations": {"meta.helm.sh/release-name": "by-hand"}}})
    remade.delete()
    remade = create(api, template("ConfigMap", "remade"), namespace=bundle.namespace)

    bundle.delete().gone()
    assert_stay(data, relabelled, released, remade)
    assert_deleted(own)


def test_a_delete_hook_does_not_replace_another_bundles_object(new_bundle, either_helm):
    leaving = new_bundle().apply(chart(CONFIG, password_hook("pre-delete")))
    leaving.installed()
    owner = new_bundle(namespace=leaving.namespace).apply(chart(password_hook("pre-install")))
    owner.installed()
    password = follow(owner, "Secret", "password")
    message = gone_or_blocked(leaving.delete())
    assert_stay(password)
    assert owner.name in message
    leaving.apply(helm={"disableHooks": True}).gone()
    assert_stay(password)


@pytest.mark.parametrize("controller_is", ["up", "down"])
def test_cascade_orphan_keeps_the_release_for_the_next_bundle_of_that_name(api, bundle, controller, controller_is):
    bundle.apply(chart(CONFIG, VOLUME, password_hook("pre-delete"))).installed()
    everything = follow(bundle, "ConfigMap", "settings"), follow(bundle, "PersistentVolumeClaim", "data")
    everything += tuple(records(bundle))
    if controller_is == "down":
        controller.stop()
    api.kubectl("delete", "bd", bundle.name, "--cascade=orphan", "--wait=false")
    if controller_is == "down":  # The garbage collector takes its finalizer off without waiting for us.
        eventually(lambda: "orphan" not in bundle.body()["metadata"]["finalizers"])
        controller.restart()
    bundle.gone()
    assert_stay(*everything)
    assert bundle.get("Secret", "password") is None

    bundle.apply().installed(revision=1)
    assert_stay(*everything)


def test_cascade_foreground_uninstalls(api, bundle, controller):
    bundle.apply(chart(CONFIG, VOLUME, password_hook("pre-delete"))).installed()
    own = follow(bundle, "ConfigMap", "settings"), follow(bundle, "PersistentVolumeClaim", "data"), *records(bundle)
    api.kubectl("delete", "bd", bundle.name, "--cascade=foreground", "--wait=false")
    bundle.gone()
    assert_deleted(*own)
    assert bundle.get("Secret", "password")


def with_toys(bundle):
    """A plain bundle of a CRD and one object of its kind. Returns both."""
    group = f"{bundle.name}.example.com"
    files = {"crd.yaml": yaml.safe_dump(kinds.definition(group)), "toy.yaml": kinds.toy(f"{group}/v1")}
    bundle.apply(tgz(files, "manifests/"), provisionerClassName="core-rukpak-io-plain").installed()
    return follow(bundle, "CustomResourceDefinition", f"toys.{group}"), follow(bundle, "Toy", "one", f"{group}/v1")


def test_a_crd_with_another_teams_objects_is_kept_and_reported(api, new_bundle, controller):
    bundle, team = new_bundle(), new_bundle()
    crd, own = with_toys(bundle)
    theirs = create(api, kinds.toy(own.api_version), namespace=team.namespace)
    bundle.delete().gone()
    assert_stay(crd, theirs)
    assert_deleted(own)
    wait_for_warning(bundle, crd)


def test_a_crd_with_only_the_bundles_own_objects_is_deleted(bundle, controller):
    crd, _ = with_toys(bundle)
    bundle.delete().gone()
    assert_deleted(crd)


@pytest.mark.parametrize("theirs", [LOGIN, VOLUME], ids=["secret", "claim"])
def test_a_namespace_with_others_objects_is_kept_and_reported(api, bundle, controller, theirs):
    inside = CONFIG.replace("name: settings", f"name: settings, namespace: {bundle.name}-space")
    bundle.apply(chart(SPACE, inside)).installed()
    space = follow(bundle, "Namespace", f"{bundle.name}-space")
    own = following(api, api.get("ConfigMap", "settings", space.name))
    theirs = create(api, theirs, namespace=space.name)
    bundle.delete().gone()
    assert_stay(space, theirs)
    assert_deleted(own)
    wait_for_warning(bundle, space)


def test_a_namespace_with_only_the_bundles_objects_and_what_kubernetes_adds_is_deleted(api, bundle, controller):
    name = f"{bundle.name}-space"
    service = template("Service", "web", spec={"selector": {"app": "web"}, "ports": [{"port": 80}]})
    inside = [yaml.safe_load(text) for text in (DEPLOYMENT.replace("{{ .Values.replicas | default 0 }}", "1"), service)]
    inside = [yaml.safe_dump({**body, "metadata": {"name": "web", "namespace": name}}) for body in inside]
    bundle.apply(chart(SPACE, *inside)).installed()
    for kind in ("ServiceAccount", "ConfigMap", "Pod", "Endpoints", "Event"):
        eventually(lambda kind=kind: api.list(kind, name))
    space = follow(bundle, "Namespace", name)
    bundle.delete().gone()
    assert_deleted(space)


@pytest.mark.parametrize("status", ["intact", "lost"])
def test_a_kept_claim_goes_with_its_bundle_after_its_revision_left_the_history(bundle, controller, status):
    bundle.apply(chart(CONFIG, VOLUME), helm={"historyLimit": 2}).installed()
    data = follow(bundle, "PersistentVolumeClaim", "data")
    backup = copy(data, name="backup")
    for revision in (2, 3, 4):
        bundle.apply(chart(CONFIG), {"greeting": f"n{revision}"}).installed(revision=revision)
    eventually(lambda: 1 not in bundle.revisions())
    assert_stay(data)
    with down(controller):
        if status == "lost":
            lose_status(bundle)
        bundle.delete()
    bundle.gone()
    assert_deleted(data)
    assert_stay(backup)


def test_an_object_goes_although_the_version_that_the_revision_names_is_no_longer_served(api, bundle, controller):
    group = kinds.define(api, bundle, kinds.version("v1", storage=False), kinds.version("v2"))
    bundle.apply(chart(CONFIG, kinds.toy(f"{group}/v1"))).installed()
    own = follow(bundle, "Toy", "one", f"{group}/v2"), follow(bundle, "ConfigMap", "settings")
    kinds.define(api, bundle, kinds.version("v1", storage=False, served=False), kinds.version("v2"))
    bundle.delete().gone()
    assert_deleted(*own)


def test_a_kind_that_is_gone_altogether_does_not_hold_up_the_deletion(api, bundle, controller):
    group = kinds.define(api, bundle)
    bundle.apply(chart(CONFIG, kinds.toy(f"{group}/v1"))).installed()
    settings = follow(bundle, "ConfigMap", "settings")
    follow(bundle, "CustomResourceDefinition", f"toys.{group}").delete()
    bundle.delete().gone()
    assert_deleted(settings)


def test_a_missing_right_is_named_and_the_deletion_ends_once_it_is_given(bundle, controller):
    bundle.restrict("configmaps", "deployments").apply(chart(CONFIG, DEPLOYMENT)).installed()
    web = follow(bundle, "Deployment", "web")
    # Helm's uninstall reads only the latest revision, which does not have the Deployment.
    bundle.apply(chart(CONFIG, failing_hook("pre-upgrade"))).wait("Installed", "False", "UpgradeFailed")
    bundle.restrict("configmaps").delete()
    eventually(lambda: "deployments" in json.dumps((bundle.body() or {}).get("status")) or not bundle.body())
    assert bundle.body(), f"the bundle has gone, and its Deployment {web.fate()}"
    bundle.wait("Ready", "False", saying=["cannot", "deployments"])
    bundle.restrict("configmaps", "deployments").gone()
    assert_deleted(web)


def test_a_crd_whose_objects_the_account_may_not_list_is_not_taken_for_empty(api, new_bundle, controller):
    bundle, team = new_bundle().restrict(), new_bundle()
    rights = "--resource=customresourcedefinitions.apiextensions.k8s.io", "--verb=*"
    api.kubectl("create", "clusterrole", bundle.name, *rights)
    account = f"--serviceaccount={bundle.namespace}:deployer"
    api.kubectl("create", "clusterrolebinding", bundle.name, f"--clusterrole={bundle.name}", account)
    group = f"{bundle.name}.example.com"
    bundle.apply(chart(yaml.safe_dump(kinds.definition(group)))).wait("Ready")
    crd = follow(bundle, "CustomResourceDefinition", f"toys.{group}")
    eventually(lambda: api.request("GET", f"/apis/{group}/v1").ok)
    theirs = create(api, kinds.toy(f"{group}/v1"), namespace=team.namespace)

    message = gone_or_blocked(bundle.delete())
    assert_stay(crd, theirs)
    assert "list" in message and "toys" in message


def test_helm_does_not_wait_for_what_is_spared(api, bundle, either_helm):
    bundle.apply(chart(CONFIG, LOGIN, SPACE), helm={"wait": True}, timeout="1h").installed()
    settings, login = follow(bundle, "ConfigMap", "settings"), follow(bundle, "Secret", "login")
    space = follow(bundle, "Namespace", f"{bundle.name}-space")
    create(api, LOGIN, namespace=space.name)
    give(login, "another")
    bundle.delete().gone()
    assert_stay(login, space)
    assert_deleted(settings)


@pytest.mark.parametrize(("claimant", "fate"), [("the bundle", "deleted"), ("a person", "stays")])
def test_a_volume_goes_only_with_its_claim(api, bundle, controller, claimant, fate):
    reserved = yaml.safe_load(volume(bundle.name))
    reserved["spec"]["claimRef"] = {"namespace": bundle.namespace, "name": "data"}
    bundle.apply(chart(yaml.safe_dump(reserved), VOLUME if claimant == "the bundle" else "")).installed()
    if claimant == "a person":
        create(api, VOLUME, namespace=bundle.namespace)
    followed = follow(bundle, "PersistentVolume", bundle.name)
    bundle.delete().gone()
    assert followed.fate() == fate


def test_what_the_manifest_says_to_keep_stays_with_its_namespace(api, bundle, controller):
    protected = yaml.safe_load(template("Secret", "login", annotations={"helm.sh/resource-policy": "keep"}))
    protected["metadata"]["namespace"] = f"{bundle.name}-space"
    bundle.apply(chart(SPACE, yaml.safe_dump(protected)), drift={"mode": "Disabled"}).installed()
    space = follow(bundle, "Namespace", f"{bundle.name}-space")
    login = following(api, api.get("Secret", "login", space.name))
    login.patch({"metadata": {"annotations": {"helm.sh/resource-policy": None}}})
    bundle.delete().gone()
    assert_stay(space, login)


@pytest.mark.parametrize(("owner", "fate"), [("the bundle's", "deleted"), ("a person's", "stays")])
def test_an_object_that_an_operator_made_counts_as_its_owners(api, bundle, controller, owner, fate):
    crd, own = with_toys(bundle)
    parent = own if owner == "the bundle's" else create(api, LOGIN, namespace=bundle.namespace)
    link = {"apiVersion": parent.api_version, "kind": parent.kind, "name": parent.name, "uid": parent.uid}
    metadata = {"name": "child", "namespace": bundle.namespace, "ownerReferences": [link]}
    create(api, {"apiVersion": own.api_version, "kind": "Toy", "metadata": metadata})
    bundle.delete().gone()
    assert crd.fate() == fate


def test_a_crd_that_cannot_be_searched_is_kept(api, bundle, controller):
    crd, _ = with_toys(bundle.define(drift={"mode": "Disabled"}))
    crd.patch({"spec": {"versions": [kinds.version(served=False)]}})
    bundle.delete().gone()
    assert_stay(crd)
    wait_for_warning(bundle, "none of its versions is served")


@pytest.mark.parametrize("policy", ["Delete", "Orphan"])
def test_nothing_of_ours_is_left_in_the_system_namespace(api, bundle, controller, policy):
    bundle.apply(chart(CONFIG), deletionPolicy=policy).installed()
    state = inventory(bundle), anchor(bundle)
    bundle.delete().gone()
    wait_until_deleted(*state)


def test_the_crd_of_a_refused_install_goes_with_its_bundle(api, bundle, controller):
    group = f"{bundle.name}.example.com"
    create(api, template("ConfigMap", "settings"), namespace=bundle.namespace)
    files = {"crd.yaml": yaml.safe_dump(kinds.definition(group)), "toy.yaml": kinds.toy(f"{group}/v1")}
    files["settings.yaml"] = template("ConfigMap", "settings")
    bundle.apply(tgz(files, "manifests/"), provisionerClassName="core-rukpak-io-plain").wait(
        "Installed", "False", "InstallFailed"
    )
    crd = follow(bundle, "CustomResourceDefinition", f"toys.{group}")
    bundle.delete().gone()
    assert_deleted(crd)


def test_a_chart_with_its_own_install_namespace_goes_without_a_false_failure(new_bundle, either_helm):
    bundle = new_bundle(make_namespace=False)
    files = chart(CONFIG, template("Namespace", bundle.name), password_hook("pre-install,pre-delete"))
    bundle.apply(files, createNamespace=True, adopt={"enabled": True}, helm={"wait": True}, timeout="30s").wait("Ready")
    space = follow(bundle, "Namespace", bundle.name)
    bundle.delete().gone()
    assert (space.fate(), warnings(bundle)) == ("deleted", [])


def test_a_namespace_with_only_an_unlabelled_hook_of_the_released_version_goes(api, bundle, process):
    process.ensure(helm=HELM_3, program=last_release.program())
    hook = within(f"{bundle.name}-space", password_hook("post-install"))
    bundle.apply(chart(SPACE, hook)).installed()
    space = follow(bundle, "Namespace", f"{bundle.name}-space")
    process.ensure(helm=HELM_3)
    bundle.delete().gone()
    assert space.fate() == "deleted", warnings(bundle)


def test_a_bundle_of_the_released_version_can_be_deleted_and_made_again(api, bundle, process):
    process.ensure(helm=HELM_3, program=last_release.program())
    bundle.apply(chart(CONFIG, password_hook("pre-install"))).installed()
    process.ensure(helm=HELM_3)
    bundle.delete().gone()
    bundle.apply().wait("Installed")


def test_a_deletion_ends_when_the_account_went_with_its_namespace(api, bundle, controller):
    held = yaml.safe_load(template("ConfigMap", "held"))
    held["metadata"]["finalizers"] = ["example.com/hold"]
    bundle.restrict("configmaps").apply(chart(yaml.safe_dump(held))).installed()
    api.delete("Namespace", bundle.namespace)
    eventually(lambda: bundle.get("RoleBinding", "deployer") is None and not bundle.revisions())
    bundle.delete().gone()
