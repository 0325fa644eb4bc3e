"""Whether a release is still in the cluster although Helm's records of it are gone."""

from collections.abc import Mapping

from provisioner.api import ownership
from provisioner.api.manifests import Ref
from provisioner.api.names import Object


def is_live(objects: Mapping[Ref, Object | None], name: str, namespace: str, release: str) -> bool:
    """`objects` is what was found of all that the release may have. What an uninstall would leave proves nothing."""
    ordinary = {
        ref: live for ref, live in objects.items() if not ref.holds_objects and not (live and ownership.is_kept(live))
    }
    # What the install hooks made has gone with the namespace, even if a role is left elsewhere.
    witnesses = [live for ref, live in ordinary.items() if ref.namespace == namespace] or list(ordinary.values())
    return any(live and _is_ours(live, name, namespace, release) for live in witnesses)


def is_whole(
    objects: Mapping[Ref, Object | None], hooks: list[Object], name: str, namespace: str, release: str
) -> bool:
    """For a release that has only what an uninstall would leave: nothing is missing, and something is there."""
    has_something = any(not ref.holds_objects for ref in objects) or any(
        ownership.is_labelled(hook, name) for hook in hooks
    )
    return has_something and all(live and _is_ours(live, name, namespace, release) for live in objects.values())


def _is_ours(live: Object, name: str, namespace: str, release: str) -> bool:
    is_anothers = ownership.other_owner(live, name, namespace, release)
    return (
        ownership.in_release(live, release, namespace)
        and not is_anothers
        and "deletionTimestamp" not in live["metadata"]
    )
