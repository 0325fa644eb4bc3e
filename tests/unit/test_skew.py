"""What differs between Kubernetes versions, on hand-built objects."""

import pytest

from driver import holders, resource_api
from driver.base import DriverError
from provisioner.api.errors import ProvisionerError
from provisioner.sandbox.release import Release


@pytest.mark.parametrize(
    ("version", "minor"),
    [
        ({"minor": "28+", "gitVersion": ""}, 28),
        ({"minor": "27", "gitVersion": "v1.27.3-gke.100"}, 27),
        ({"minor": "", "gitVersion": "v1.33.4+k3s1"}, 33),
        ({"minor": "31", "gitVersion": "v0.0.0-master"}, 31),
    ],
)
def test_server_versions_as_providers_write_them(version, minor):
    assert resource_api.server_minor(version) == minor


def test_the_best_served_version_is_chosen_or_the_way_out_named():
    assert resource_api.choose_version(["v1alpha3", "v1beta1", "v1beta2"]) == "v1beta2"
    with pytest.raises(DriverError, match=r"upgrade to Kubernetes 1\.31"):
        resource_api.choose_version(["v1alpha2"])
    with pytest.raises(DriverError, match="DynamicResourceAllocation"):
        resource_api.choose_version([])


def claim_names(entry, *, fixed_names, statuses=(), class_name="dra.cpu"):
    pod = {
        "metadata": {"namespace": "n", "name": "web", "uid": "p"},
        "spec": {"resourceClaims": [{"name": "cpus", **entry}]},
        "status": {"resourceClaimStatuses": list(statuses)},
    }
    claim = {"metadata": {"uid": "c"}, "spec": {"resourceClassName": class_name}}
    claims = {("n", name): claim for name in ("web-cpus", "web-cpus-x7k2p", "mine")}
    return [each["claim"] for each in holders.rows(holders.View([pod], claims, fixed_names))]


def test_a_claims_name_is_fixed_up_to_1_27_and_in_the_status_after():
    old, new = {"source": {"resourceClaimTemplateName": "t"}}, {"resourceClaimTemplateName": "t"}
    made = [{"name": "cpus", "resourceClaimName": "web-cpus-x7k2p"}]
    assert claim_names(old, fixed_names=True) == ["web-cpus"]
    assert claim_names(old, fixed_names=False, statuses=made) == ["web-cpus-x7k2p"]
    assert claim_names(new, fixed_names=False, statuses=made) == ["web-cpus-x7k2p"]
    assert claim_names(new, fixed_names=False) == [""]
    assert claim_names(new, fixed_names=False, statuses=[{"name": "cpus"}]) == []
    assert claim_names({"source": {"resourceClaimName": "mine"}}, fixed_names=True) == ["mine"]
    assert claim_names(old, fixed_names=True, class_name="gpu") == []


def test_the_sandbox_takes_versions_as_people_write_them():
    assert {Release.parse(each).version for each in ("1.31", "v1.31", "1.31.4", " v1.31.4")} == {"1.31.4"}
    for bad in ("1.27", "1.99", "latest", "1.31.4; x"):
        with pytest.raises(ProvisionerError, match=r"choose from 1\.30"):
            Release.parse(bad)
