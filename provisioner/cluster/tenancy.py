"""Whether one bundle has a say over another. Under the tenant policy a team has none over another team's."""

from provisioner.api.names import GROUP
from provisioner.api.spec import Bundle
from provisioner.cluster.client import METADATA_LIST, ApiError, Cluster

_BINDINGS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


async def may_hold_up(cluster: Cluster, dependent: Bundle, dependency: Bundle) -> bool:
    """The policy cannot decide this, since it sees one bundle at a time, and the other may not exist yet."""
    spec = dependency.body["spec"]
    namespace, account = spec["installNamespace"], spec.get("serviceAccountName", "")
    is_neighbour = bool(account) and dependent.body["spec"]["installNamespace"] == namespace
    if not dependent.user or is_neighbour or not await _has_policy(cluster):
        return True
    # Its account may then delete the dependency itself. A bundle without an account is an administrator's.
    asked = {"verb": "impersonate", "resource": "serviceaccounts", "namespace": account and namespace, "name": account}
    review = await cluster.acting_as(dependent.user).request("POST", _REVIEWS, {"spec": {"resourceAttributes": asked}})
    return bool(review["status"]["allowed"])


async def _has_policy(cluster: Cluster) -> bool:
    try:
        return bool(await cluster.items(_BINDINGS, accept=METADATA_LIST, labelSelector=f"{GROUP}/tenant-policy=true"))
    except ApiError as error:
        if error.code not in (403, 404):
            raise
        return False
