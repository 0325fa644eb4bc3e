"""What `status --revision` makes of a status."""

import pytest

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import HELM_CLASS, REFRESH
from provisioner.cli.bundle.revision import judge_revision, require_possible

OLD, NEW, IMAGE = "a1" * 20, "b2" * 20, "sha256:" + "c3" * 32
BRANCH = "git", {"ref": {"branch": "main"}}, {"ref": {"commit": NEW}}
TAG = "git", {"ref": {"tag": "v3"}}, {"ref": {"commit": NEW}}
PINNED = "git", {"ref": {"commit": OLD[:7]}}, {"ref": {"commit": NEW}}
CHART = "helm", {"version": "^1"}, {"version": "1.2.0+b"}
TAGGED_IMAGE = "image", {"ref": "host:5000/app:stable"}, {"ref": f"host:5000/app@{IMAGE}"}


def body(source, ready="Ready", fetched=True, attempted="files", annotations=None, **status):
    kind, member, pinned = source
    rows = [("Unpacked", fetched, "UnpackFailed"), ("Ready", ready == "Ready", ready)]
    rows += [("Stalled", True, ready)] * ready.endswith("Failed")
    return {
        "metadata": {"name": "app", "generation": 1, "annotations": annotations or {}},
        "spec": {"provisionerClassName": HELM_CLASS, "source": {"type": kind, kind: member}},
        "status": {
            "conditions": [
                {"type": name, "status": str(truth), "reason": reason, "message": "", "observedGeneration": 1}
                for name, truth, reason in rows
            ],
            "resolvedSource": {"type": kind, kind: pinned, "digest": "files"},
            "attempted": {"sourceDigest": attempted, "chartVersion": "1.0.0"},
            **status,
        },
    }


@pytest.mark.parametrize(
    ("source", "names", "others"),
    [
        (BRANCH, [NEW, NEW[:7].upper(), "1.0.0"], [OLD, NEW[1:], "v1.0.0", "1.0"]),
        (TAG, ["v3", "refs/tags/v3", NEW], ["v", "v30"]),
        (CHART, ["1.2.0+b", "v1.2.0_b"], ["1.2", "^1"]),
        (TAGGED_IMAGE, [IMAGE, IMAGE[7:19], f"host:5000/app@{IMAGE}", "stable"], ["5000/app", "sha256:" + "d" * 64]),
    ],
)
def test_only_a_name_of_the_deployed_content_passes(source, names, others):
    assert [name for name in names + others if judge_revision(body(source), name).reason == "Ready"] == names


@pytest.mark.parametrize(
    ("found", "wanted", "code"),
    [
        pytest.param(body(BRANCH, attempted="older"), NEW, 3, id="fetched, and ready on the old files"),
        pytest.param(body(BRANCH, "UpgradeFailed", attempted="older"), NEW, 3, id="fetched, and the old ones failed"),
        pytest.param(body(BRANCH, "UpgradeFailed"), OLD, 3, id="another commit failed"),
        pytest.param(body(BRANCH, fetched=False), OLD, 3, id="an outage before it arrived"),
        pytest.param(body(BRANCH, fetched=False), NEW, 0, id="an outage after it was deployed"),
        pytest.param(body(BRANCH, fetched=False, unusableSource=OLD), OLD, 1, id="it cannot be fetched"),
        pytest.param(body(BRANCH, fetched=False, unusableSource=OLD), "d" * 40, 3, id="another cannot be fetched"),
        pytest.param(body(PINNED, "UnpackFailed", fetched=False), OLD, 1, id="the spec's commit cannot be fetched"),
        pytest.param(body(TAG, "UnpackFailed", fetched=False), "v3", 1, id="the spec's tag is missing"),
        pytest.param(body(TAG, annotations={REFRESH: "now"}), "v3", 3, id="the tag may have moved"),
        pytest.param(body(TAG, earlierSources=[{"revision": OLD, "generation": 0}]), OLD, 3, id="a revert may come"),
    ],
)
def test_only_what_is_said_of_that_content_counts(found, wanted, code):
    assert judge_revision(found, wanted).phase.exit_code == code


@pytest.mark.parametrize("wanted", ["main", "HEAD", "b2b2"])
def test_what_a_branch_can_never_be_at_is_refused(wanted):
    with pytest.raises(ProvisionerError, match="git rev-parse"):
        require_possible(body(BRANCH), wanted)
