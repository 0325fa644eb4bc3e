"""The rule that decides every deletion, one clause at a time, and the inventory that it relies on."""

import random

import pytest

from provisioner.api import ownership
from provisioner.api.adoption import Entry, Progress
from provisioner.api.deletion import Case, Decision, Occasion, judge
from provisioner.api.inventory import Inventory, Listing
from provisioner.api.manifests import Ref
from provisioner.api.names import OWNER_NAME

CLAIM, VOLUME, NAMESPACE = (("v1", kind) for kind in ("PersistentVolumeClaim", "PersistentVolume", "Namespace"))
CRD, PLAIN = ("apiextensions.k8s.io/v1", "CustomResourceDefinition"), ("v1", "Secret")
OF_A_REVISION = [Occasion.DROPPED, Occasion.PRUNED, Occasion.UNINSTALLED]


def bare(kind=PLAIN, labels=None, annotations=None):
    metadata = {"name": "x", "labels": labels or {}, "annotations": annotations or {}}
    return {"apiVersion": kind[0], "kind": kind[1], "metadata": metadata}


def ours(kind=PLAIN, labels=None, annotations=None):
    body = ownership.as_helm_applies(bare(kind), "app", "shop")
    body["metadata"]["labels"] |= labels or {}
    body["metadata"]["annotations"] |= annotations or {}
    return body


def hook(kind=PLAIN, events="pre-upgrade", policy="", **annotations):
    return bare(
        kind, {OWNER_NAME: "app"}, {"helm.sh/hook": events, "helm.sh/hook-delete-policy": policy, **annotations}
    )


def decide(live, occasion, *, is_listed=True, **facts):
    return judge(live, Case("app", "shop", occasion, is_listed, **facts)).decision


@pytest.mark.parametrize("occasion", Occasion)
def test_what_is_listed_and_ours_is_deleted(occasion):
    assert decide(ours(), occasion) is Decision.DELETE


@pytest.mark.parametrize("occasion", Occasion)
def test_all_our_marks_are_not_enough(occasion):
    assert decide(ours(), occasion, is_listed=False) is Decision.LET_GO


@pytest.mark.parametrize("occasion", Occasion)
@pytest.mark.parametrize(
    ("live", "owner"),
    [
        (ours(labels={OWNER_NAME: "other"}), "the BundleDeployment other"),
        (ours(annotations={ownership.RELEASE_NAME: "other"}), "the Helm release shop/other"),
    ],
)
def test_what_belongs_to_another_stays_and_the_owner_is_named(occasion, live, owner):
    verdict = judge(live, Case("app", "shop", occasion, is_listed=True))
    assert (verdict.decision, verdict.because) == (Decision.LET_GO, f"it belongs to {owner}")


@pytest.mark.parametrize("occasion", OF_A_REVISION)
@pytest.mark.parametrize(
    "live",
    [
        bare(),
        bare(annotations={"helm.sh/hook": "pre-upgrade"}),
        ours(labels={ownership.MANAGED_BY: "me"}),
        ours(annotations={ownership.RELEASE_NAMESPACE: "elsewhere"}),
    ],
)
def test_what_has_lost_helms_marks_is_a_persons(occasion, live):
    assert decide(live, occasion) is Decision.LET_GO


def test_a_hook_without_our_label_is_another_releases():
    assert decide(bare(annotations={"helm.sh/hook": "pre-upgrade"}), Occasion.HOOK) is Decision.LET_GO


def test_what_only_a_rebuilt_record_has_dropped_waits_for_the_user_or_the_bundles_end():
    decisions = [decide(ours(), occasion, is_spared=True) for occasion in OF_A_REVISION]
    assert decisions == [Decision.KEEP, Decision.DELETE, Decision.DELETE]


def test_what_an_adoption_inherited_and_no_chart_has_goes_only_on_request():
    decisions = [decide(ours(), occasion, was_inherited=True) for occasion in OF_A_REVISION]
    assert decisions == [Decision.KEEP, Decision.DELETE, Decision.KEEP]


def test_what_a_persons_helm_upgrade_made_needs_no_label_of_ours():
    live = ours()
    del live["metadata"]["labels"][OWNER_NAME]
    assert decide(live, Occasion.DROPPED) is Decision.DELETE


@pytest.mark.parametrize("occasion", [*OF_A_REVISION, Occasion.HOOK])
def test_an_unfinished_adoption_deletes_nothing_that_was_there(occasion):
    assert decide(ours(), occasion, is_being_adopted=True) is Decision.KEEP


@pytest.mark.parametrize("kind", [PLAIN, CLAIM])
def test_a_replaced_object_needs_no_marks_because_the_user_named_it(kind):
    assert decide(bare(kind), Occasion.REPLACED, is_being_adopted=True) is Decision.DELETE


@pytest.mark.parametrize("occasion", OF_A_REVISION)
def test_the_keep_annotation_is_obeyed_in_any_spelling(occasion):
    assert decide(ours(annotations={ownership.POLICY: " Keep"}), occasion) is Decision.LET_GO


def test_a_hook_is_replaced_as_by_helm_without_its_marks_and_despite_keep():
    assert decide(hook(**{ownership.POLICY: "keep"}), Occasion.HOOK) is Decision.DELETE


@pytest.mark.parametrize("occasion", OF_A_REVISION)
def test_being_a_hook_excuses_missing_marks_only_when_it_is_deleted_as_one(occasion):
    assert decide(hook(), occasion) is Decision.LET_GO


@pytest.mark.parametrize("kind", [CLAIM, VOLUME, NAMESPACE, CRD])
def test_an_upgrade_and_a_hooks_rerun_keep_data(kind):
    assert decide(ours(kind), Occasion.DROPPED) is Decision.KEEP
    assert decide(ours(kind), Occasion.HOOK) is Decision.KEEP
    for policy in ("", "before-hook-creation,hook-failed"):
        assert decide(hook(kind, "pre-upgrade,test", policy), Occasion.HOOK) is Decision.KEEP


@pytest.mark.parametrize("live", [hook(CLAIM, policy="before-hook-creation, Hook-Succeeded"), hook(CLAIM, "test")])
def test_a_hooks_scratch_space_is_no_data(live):
    assert decide(live, Occasion.HOOK) is Decision.DELETE


def test_another_groups_kind_of_the_same_name_holds_no_data():
    assert decide(ours(("example.com/v1", "Namespace")), Occasion.DROPPED) is Decision.DELETE


@pytest.mark.parametrize("occasion", [Occasion.PRUNED, Occasion.UNINSTALLED, Occasion.REPLACED])
def test_data_goes_when_asked_but_what_holds_objects_only_if_it_is_vacant(occasion):
    assert decide(ours(CLAIM), occasion) is Decision.DELETE
    assert {decide(ours(kind), occasion) for kind in (VOLUME, NAMESPACE, CRD)} == {Decision.DELETE_IF_VACANT}


def test_a_listing_knows_an_object_in_any_version_but_in_no_other_namespace():
    listing = Listing.of([Ref("a.io/v1", "Toy", "", "one"), Ref("v1", "Pod", "", "")], "shop")
    assert list(listing) == [Ref("a.io/v1", "Toy", "shop", "one")]
    assert Ref("a.io/v2", "Toy", "shop", "one") in listing
    assert Ref("a.io/v1", "Toy", "", "one") in listing, "the kind may be cluster-scoped"
    assert Ref("a.io/v1", "Toy", "backup", "one") not in listing
    assert Ref("b.io/v1", "Toy", "shop", "one") not in listing


def test_an_inventory_of_format_1_opens_whole():
    text = (
        '{"formatVersion":1,"installNamespace":"shop",'
        '"objects":[{"apiVersion":"v1","kind":"Secret","namespace":"shop","names":["a","b"]}],'
        '"hooks":[{"apiVersion":"batch/v1","kind":"Job","namespace":"shop","names":["c"]}],'
        '"adoption":{"phase":"Adopting","release":"New","adopted":[{"apiVersion":"v1","kind":"Secret","name":"a"}]},'
        '"spared":[{"apiVersion":"v1","kind":"Secret","namespace":"shop","names":["b"]}],'
        '"isInstalled":false,"definitions":{"toys.a.io":"1f"}}'
    )
    assert Inventory.from_text(text) == Inventory(
        "shop",
        Listing.of([Ref("v1", "Secret", "", name) for name in "ab"], "shop"),
        Listing.of([Ref("batch/v1", "Job", "", "c")], "shop"),
        Listing.of([Ref("v1", "Secret", "", "b")], "shop"),
        {"toys.a.io": "1f"},
        Progress(phase="Adopting", release="New", adopted=[Entry.of(Ref("v1", "Secret", "", "a"), "")]),
        is_installed=False,
    )


def test_any_inventory_comes_back_as_it_was_stored():
    rng = random.Random(1)
    for _ in range(100):
        refs = [
            Ref(*rng.choice([CLAIM, CRD]), rng.choice(["", "a"]), rng.choice(["x", "system:a b", 'é"']))
            for _ in range(rng.randrange(6))
        ]
        inventory = Inventory("shop", Listing.of(refs, "shop"), definitions=rng.choice([None, {}, {"a": ""}]))
        assert Inventory.from_text(inventory.as_text()) == inventory


@pytest.mark.parametrize("text", ["", "[]", "{}", '{"formatVersion":2}', '{"formatVersion":1,"installName'])
def test_a_damaged_or_later_inventory_is_not_taken_for_an_empty_one(text):
    with pytest.raises(ValueError, match=r"damaged|format 2"):
        Inventory.from_text(text)
