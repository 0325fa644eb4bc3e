"""What an upgrade, a rollback and a hook may delete."""

import pytest
import yaml

from tests.support import charts, kinds
from tests.support.charts import CONFIG, DEPLOYMENT, SERVICE, VOLUME, chart, hook
from tests.support.faults import provide_volume
from tests.support.objects import (
    OWNER,
    assert_deleted,
    assert_stay,
    claim,
    copy,
    create,
    failing_hook,
    follow,
    give,
    only_if,
    password_hook,
    template,
    volume,
    wait_for_warning,
    wait_until_deleted,
    wait_until_kept,
    warnings,
)
from tests.support.plugin import Plugin
from tests.support.waiting import eventually

LOGIN = template("Secret", "login", stringData={"user": "app"})
SPACE = template("Namespace", "{{ .Release.Name }}-space")


def test_copies_with_all_our_marks_outlive_a_failed_and_a_good_upgrade(new_bundle, controller):
    bundle, elsewhere = new_bundle(), new_bundle()
    bundle.apply(chart(LOGIN, VOLUME, SERVICE), {"bad": False}).installed()
    originals = follow(bundle, "Secret", "login"), follow(bundle, "PersistentVolumeClaim", "data")
    places = {"name": "backup"}, {"namespace": elsewhere.namespace}
    copies = [copy(original, **place) for original in originals for place in places]

    bundle.apply(chart(LOGIN, VOLUME, SERVICE, CONFIG), {"bad": True}).wait("Installed", "False", "UpgradeFailed")
    litter = follow(bundle, "ConfigMap", "settings")
    bundle.apply(chart(LOGIN, VOLUME, SERVICE), {"bad": False}, prune={"data": "Delete"}).installed()
    wait_until_deleted(litter)
    bundle.apply(values={"once": "more"}).installed()  # The pass that pruned has then ended.
    assert_stay(*originals, *copies)
    wait_until_kept(bundle)


def test_a_rollback_finds_the_claim_and_the_namespace_that_the_failed_upgrade_renamed(bundle, either_helm):
    data = claim("data-{{ .Values.name }}"), template("Namespace", "{{ .Release.Name }}-{{ .Values.name }}")
    files = chart(*data, only_if("bad", failing_hook("post-upgrade")))
    bundle.apply(files, {"name": "old"}, onFailure="Rollback").installed()
    old = follow(bundle, "PersistentVolumeClaim", "data-old"), follow(bundle, "Namespace", f"{bundle.name}-old")

    bundle.apply(values={"name": "new", "bad": True})
    eventually(lambda: len(bundle.revisions()) >= 3)
    assert_stay(*old)
    bundle.wait("Ready", "False", "UpgradeFailed", "Rolled back to revision 1")
    new = follow(bundle, "PersistentVolumeClaim", "data-new"), follow(bundle, "Namespace", f"{bundle.name}-new")
    assert_stay(*old, *new)
    wait_until_kept(bundle, *new)


def test_data_that_an_emptied_value_no_longer_renders_is_kept_reported_and_taken_back(api, bundle, either_helm):
    def provide(text):
        metadata = {"name": bundle.name, "namespace": "rukpak-system"}
        api.apply({"kind": "ConfigMap", "metadata": metadata, "data": {"values.yaml": text}})

    provide("persistence: true")
    files = chart(CONFIG, only_if("persistence", VOLUME, SPACE, volume("{{ .Release.Name }}"), LOGIN))
    bundle.apply(files, config={"valuesFrom": [{"configMap": {"name": bundle.name}}]}).installed(revision=1)
    data = [
        follow(bundle, "PersistentVolumeClaim", "data"),
        follow(bundle, "Namespace", f"{bundle.name}-space"),
        follow(bundle, "PersistentVolume", bundle.name),
    ]
    login = follow(bundle, "Secret", "login")

    provide("")
    bundle.installed(revision=2)
    assert_stay(*data)
    assert_deleted(login)
    wait_until_kept(bundle, *data)
    wait_for_warning(bundle, *data)

    provide("greeting: still without")
    bundle.installed(revision=3)
    wait_until_kept(bundle, *data)

    provide("persistence: true")
    bundle.installed(revision=4)
    wait_until_kept(bundle)
    assert_stay(*data)


def test_a_crd_that_an_upgrade_drops_is_kept_even_without_objects(bundle, controller):
    definition = kinds.definition(f"{bundle.name}.example.com")
    bundle.apply(chart(CONFIG, yaml.safe_dump(definition))).installed()
    crd = follow(bundle, "CustomResourceDefinition", definition["metadata"]["name"])
    bundle.apply(chart(CONFIG)).installed(revision=2)
    assert_stay(crd)
    wait_until_kept(bundle, crd)


def test_prune_data_delete_removes_what_was_kept_and_what_is_dropped_later(bundle, controller):
    protected = claim("protected", annotations={"helm.sh/resource-policy": "keep"})
    bundle.apply(chart(CONFIG, claim("first"), claim("second"), protected)).installed()
    first, second, protected = (
        follow(bundle, "PersistentVolumeClaim", name) for name in ("first", "second", "protected")
    )
    bundle.apply(chart(CONFIG, claim("second"))).installed(revision=2)
    assert_stay(first)

    bundle.apply(prune={"data": "Delete"})
    wait_until_deleted(first)
    assert_stay(second)
    bundle.apply(chart(CONFIG)).installed(revision=3)
    wait_until_deleted(second)
    assert_stay(protected)


def test_the_prune_command_deletes_what_is_kept_now_and_nothing_later(api, bundle, controller):
    bundle.apply(chart(CONFIG, *map(claim, ("dropped", "given", "later")))).installed()
    dropped, given, later = (follow(bundle, "PersistentVolumeClaim", name) for name in ("dropped", "given", "later"))
    backup = copy(dropped, name="backup")
    bundle.apply(chart(CONFIG, claim("later"))).installed(revision=2)
    assert_stay(dropped, given)
    wait_until_kept(bundle, dropped, given)
    give(given, "another")

    Plugin(api.sandbox)("prune", bundle.name)
    assert_deleted(dropped)
    assert_stay(given, later, backup)

    bundle.apply(chart(CONFIG)).installed(revision=3)
    wait_until_kept(bundle, later)
    assert_stay(later)


def test_an_upgrade_leaves_what_now_belongs_to_a_bundle_a_release_or_a_person(api, bundle, controller):
    names = "given", "relabelled", "released", "remade", "dropped"
    files = chart(SERVICE, VOLUME, *(template("ConfigMap", name) for name in names))
    bundle.apply(files, {"bad": False}, drift={"mode": "Disabled"}).installed()
    given, relabelled, released, remade, dropped = (follow(bundle, "ConfigMap", name) for name in names)
    data = follow(bundle, "PersistentVolumeClaim", "data")
    give(data, "another")
    give(given, "another")
    relabelled.patch({"metadata": {"labels": {OWNER: "another"}}})
    released.patch({"metadata": {"annotations": {"meta.helm.sh/release-name": "by-hand"}}})
    remade.delete()
    remade = create(api, template("ConfigMap", "remade"), namespace=bundle.namespace)

    bundle.apply(chart(SERVICE), prune={"data": "Delete"}).installed(revision=2)
    assert_stay(data, given, relabelled, released, remade)
    assert_deleted(dropped)


def test_an_upgrade_that_still_has_a_given_claim_does_not_take_it_back_to_delete_it_later(bundle, either_helm):
    bundle.apply(chart(CONFIG, VOLUME)).installed()
    data = follow(bundle, "PersistentVolumeClaim", "data")
    give(data, "another")
    bundle.apply(values={"greeting": "later"})
    eventually(lambda: bundle.greeting() == "later" or bundle.condition("Installed")["status"] == "False")
    bundle.delete().gone()
    assert_stay(data)
    assert data.body()["metadata"]["labels"][OWNER] == "another"


def test_a_rollback_leaves_what_was_given_away_during_the_failed_upgrade(bundle, either_helm):
    bundle.apply(chart(CONFIG), onFailure="Rollback").wait("Ready")
    bundle.apply(chart(CONFIG, LOGIN, template("ConfigMap", "extra"), hook("post-upgrade"))).running_hook()
    given, extra = follow(bundle, "Secret", "login"), follow(bundle, "ConfigMap", "extra")
    give(given, "another")
    bundle.end_hook(phase="Failed")
    bundle.wait("Ready", "False", "UpgradeFailed", "Rolled back to revision 1")
    assert_stay(given)
    wait_until_deleted(extra)


@pytest.mark.parametrize("event", ["pre-install", "pre-upgrade"])
def test_a_hook_does_not_replace_another_bundles_hook_of_the_same_name(new_bundle, either_helm, event):
    first = new_bundle()
    second, files = new_bundle(namespace=first.namespace), chart(password_hook(event))
    if event == "pre-upgrade":  # Neither Secret exists yet, so neither install sees a clash.
        for bundle in (first, second):
            bundle.apply(files).installed()
    first.apply(files, {"round": 2}).installed()
    password = follow(first, "Secret", "password")

    second.apply(files, {"round": 2})
    eventually(lambda: password.fate() != "stays" or (second.condition("Installed") or {}).get("status") == "False")
    assert_stay(password)
    second.wait("Installed", "False", saying=[str(password), first.name])
    second.delete().gone()
    assert_stay(password)


def test_a_hook_does_not_replace_a_persons_object_but_does_replace_its_own(api, bundle, either_helm):
    bundle.apply(chart(CONFIG, password_hook("pre-install,pre-upgrade"))).installed()
    own = follow(bundle, "Secret", "password")
    bundle.apply(values={"round": 2}).installed(revision=2)
    assert own.fate() == "replaced"

    own.delete()
    theirs = create(api, template("Secret", "password"), namespace=bundle.namespace)
    bundle.apply(values={"round": 3})
    eventually(lambda: theirs.fate() != "stays" or bundle.condition("Installed")["status"] == "False")
    assert_stay(theirs)
    bundle.wait("Installed", "False", saying=str(theirs))


def test_a_first_install_does_not_narrow_the_clusters_crd(api, bundle, controller):
    def allowing(*choices):
        schema = {"type": "object", "properties": {"mode": {"type": "string", "enum": list(choices)}}}
        return kinds.definition(f"{bundle.name}.example.com", kinds.version(schema=schema))

    before = api.apply(allowing("old", "new"))
    name = before["metadata"]["name"]
    bundle.apply(chart(CONFIG, files={"crds/toys.yaml": yaml.safe_dump(allowing("old"))})).installed()
    assert bundle.get("CustomResourceDefinition", name)["spec"] == before["spec"]
    eventually(lambda: any(name in event["message"] for event in bundle.events()), timeout=30)


@pytest.mark.parametrize("wait", [False, True])
def test_a_hooks_claim_outlives_the_hooks_next_run_unless_it_is_scratch_space(bundle, either_helm, wait):
    events = {"helm.sh/hook": "pre-install,pre-upgrade"}
    scratch = claim("scratch", annotations={**events, "helm.sh/hook-delete-policy": "hook-succeeded"})
    files = chart(CONFIG, claim("data", annotations={**events, "round": "{{ .Values.round }}"}), scratch)
    bundle.apply(files, {"round": 1}, helm={"wait": wait}, timeout="30s").installed()
    data = follow(bundle, "PersistentVolumeClaim", "data")
    eventually(lambda: bundle.get("PersistentVolumeClaim", "scratch") is None)
    bundle.apply(values={"round": 2}).installed(revision=2)
    assert_stay(data)
    assert data.body()["metadata"]["annotations"]["round"] == "2"


def test_a_hook_does_not_replace_the_hook_of_a_release_made_by_hand(bundle, controller, tmp_path):
    files = chart(password_hook("pre-install"))
    bundle.helm("install", "by-hand", charts.write(files, tmp_path))
    password = follow(bundle, "Secret", "password")
    bundle.apply(files).wait("Installed", "False", saying=[str(password), "another release"])
    assert_stay(password)


def test_prune_data_delete_waits_until_there_can_be_no_rollback(bundle, either_helm):
    provide_volume(bundle)
    bundle.apply(chart(DEPLOYMENT, VOLUME), onFailure="Rollback", prune={"data": "Delete"}).wait("Ready")
    data = follow(bundle, "PersistentVolumeClaim", "data")
    bundle.apply(chart(DEPLOYMENT), {"replicas": 1}, timeout="3s").wait("Ready", "False", saying="Rolled back")
    assert_stay(data)
    bundle.apply(values={"replicas": 0}, timeout=None)
    wait_until_deleted(data)


def test_a_kept_namespace_is_not_pruned_while_the_release_has_an_object_in_it(api, bundle, controller):
    inside = CONFIG.replace("name: settings", f"name: settings, namespace: {bundle.name}-space")
    bundle.apply(chart(SPACE, inside)).installed()
    space = follow(bundle, "Namespace", f"{bundle.name}-space")
    wait_until_kept(bundle.apply(chart(inside)), space)
    assert f"{space} is still kept" in Plugin(api.sandbox)("prune", bundle.name, code=1).stdout
    wait_for_warning(bundle, f"such as ConfigMap {space.name}/settings")
    assert_stay(space)


def test_a_shared_crd_is_not_narrowed_by_an_upgrade_but_a_charts_own_is(new_bundle, controller):
    older, newer = new_bundle(), new_bundle()

    def allowing(*choices):
        schema = {"type": "object", "properties": {"mode": {"type": "string", "enum": list(choices)}}}
        definition = kinds.definition(f"{older.name}.example.com", kinds.version(schema=schema))
        return chart(CONFIG, files={"crds/toys.yaml": yaml.safe_dump(definition)})

    def allowed():
        [version] = older.get("CustomResourceDefinition", f"toys.{older.name}.example.com")["spec"]["versions"]
        return version["schema"]["openAPIV3Schema"]["properties"]["mode"]["enum"]

    older.apply(allowing("old")).installed()
    newer.apply(allowing("old", "new", "typo")).installed()
    older.apply(values={"greeting": "later"}).installed(revision=2)
    assert allowed() == ["old", "new", "typo"]
    newer.apply(allowing("old", "new")).installed(revision=2)
    assert allowed() == ["old", "new"]


def test_a_hook_that_is_a_list_works(bundle, either_helm):
    item = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "item"}}
    annotations = {"helm.sh/hook": "pre-install,pre-upgrade", "helm.sh/hook-delete-policy": "hook-succeeded"}
    bundle.apply(chart(CONFIG, template("List", "hooks", annotations=annotations, items=[item])))
    bundle.wait("Installed")


def test_a_crd_that_comes_back_in_the_crds_folder_is_no_longer_a_leftover(bundle, controller):
    group = f"{bundle.name}.example.com"
    text = yaml.safe_dump(kinds.definition(group))
    bundle.apply(chart(CONFIG, text)).installed()
    crd = follow(bundle, "CustomResourceDefinition", f"toys.{group}")
    wait_until_kept(bundle.apply(chart(CONFIG)), crd)
    bundle.apply(chart(CONFIG, files={"crds/toys.yaml": text}), prune={"data": "Delete"}).wait("Ready")
    assert_stay(crd)


def test_a_claim_that_became_a_hook_is_not_pruned(bundle, either_helm):
    bundle.apply(chart(CONFIG, VOLUME), prune={"data": "Delete"}).installed()
    data = follow(bundle, "PersistentVolumeClaim", "data")
    bundle.apply(chart(CONFIG, claim("data", annotations={"helm.sh/hook": "post-install,post-upgrade"}))).wait("Ready")
    assert (data.fate(), warnings(bundle)) == ("stays", [])


def test_an_object_that_became_a_hook_is_not_said_to_be_taken_over(bundle, controller):
    bundle.apply(chart(CONFIG, template("Secret", "password"))).installed()
    bundle.apply(chart(CONFIG, password_hook("post-upgrade"))).wait("Ready")
    assert warnings(bundle) == []


def test_a_hook_does_not_replace_the_hook_of_a_later_release_made_by_hand(bundle, controller, tmp_path):
    policy = {
        "helm.sh/hook": "pre-install,pre-upgrade",
        "helm.sh/hook-delete-policy": "before-hook-creation,hook-succeeded",
    }
    bundle.apply(chart(CONFIG, template("Secret", "password", annotations=policy))).installed()
    bundle.helm("install", "theirs", charts.write(chart(password_hook("pre-install")), tmp_path))
    theirs = follow(bundle, "Secret", "password")
    bundle.apply(values={"greeting": "later"})
    eventually(lambda: len(bundle.status()["history"]) > 1)
    assert_stay(theirs)


def test_prune_does_not_say_pruned_of_what_it_left(api, bundle, controller):
    bundle.apply(chart(CONFIG, VOLUME)).installed()
    data = follow(bundle, "PersistentVolumeClaim", "data")
    wait_until_kept(bundle.apply(chart(CONFIG)), data)
    controller.stop()
    data.patch({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    with Plugin(api.sandbox).started("prune", bundle.name) as process:
        eventually(lambda: "core.rukpak.io/prune" in bundle.body()["metadata"].get("annotations", {}))
        controller.restart()
        output = process.communicate()[0]
    assert_stay(data)
    assert "Pruned" not in output


def test_a_persons_claim_is_not_taken_by_an_upgrade_and_then_deleted(api, bundle, controller):
    bundle.apply(chart(CONFIG, VOLUME), drift={"mode": "Disabled"}).installed()
    follow(bundle, "PersistentVolumeClaim", "data").delete()
    theirs = create(api, VOLUME, namespace=bundle.namespace)
    bundle.apply(values={"greeting": "later"})
    eventually(lambda: len(bundle.status()["history"]) > 1)
    bundle.delete().gone()
    assert_stay(theirs)


def test_a_rollback_passes_over_what_its_revision_had_and_is_now_anothers(api, bundle, either_helm):
    files = chart(CONFIG, LOGIN, template("ConfigMap", "shared"), template("ConfigMap", "remade"))
    bundle.apply(files, onFailure="Rollback").wait("Ready")
    bundle.apply(chart(CONFIG, LOGIN, hook("post-upgrade")), {"greeting": "new"}).running_hook()
    theirs = [create(api, template("ConfigMap", name), namespace=bundle.namespace) for name in ("shared", "remade")]
    theirs.append(follow(bundle, "Secret", "login"))
    give(theirs[0], "another"), give(theirs[2], "another")
    before = [followed.body() for followed in theirs]
    bundle.end_hook(phase="Failed")
    bundle.wait("Ready", "False", "UpgradeFailed", "Rolled back to revision 1")
    bundle.wait("Drifted", saying=[str(theirs[0]), str(theirs[2])])
    assert bundle.greeting() == "hello"
    assert [followed.body() for followed in theirs[::2]] == before[::2]
    assert_stay(*theirs)
