"""A release that Flux installed. Its objects name their HelmRelease, and their fields are helm-controller's."""

from provisioner.api import ownership
from provisioner.api.errors import ProvisionerError
from provisioner.api.flux import records
from provisioner.api.flux.given import RELEASE_GROUP, Place
from provisioner.api.manifests import Document
from provisioner.api.names import Object
from provisioner.cluster.client import ApiError
from provisioner.cluster.survey import Found, Survey
from provisioner.reconcile.target import Target


async def refuse_to_compete(documents: list[Document], target: Target, survey: Survey, new: list[Found]) -> None:
    """An active HelmRelease would undo our revision, and we its, without end."""
    release, found = await target.release(), await _candidates(documents, target, survey, new)
    places = {_origin(item.live) for item in found if item.live and survey.in_release(item.live)}
    for place in sorted(filter(all, places)):
        if not (body := await _helm_release(place, target)):
            continue
        if not body.get("spec", {}).get("suspend"):
            raise ProvisionerError(
                f"Nothing was changed. Flux's HelmRelease {place} is not suspended, and still manages this release; "
                "set its spec.suspend, in git if it comes from there. Do not delete it before, or Flux uninstalls it."
            )
        storage = body.get("status", {}).get("storageNamespace") or target.namespace
        if not release and storage != target.namespace:
            command = records.copy_command(target.release_name, storage, target.namespace)
            raise ProvisionerError(
                f"Nothing was changed. Flux keeps this release's history in the namespace {storage}; copy it with "
                f"`{command}`. To go on without it, delete the suspended HelmRelease {place}."
            )


async def take_fields(documents: list[Document], target: Target, survey: Survey, new: list[Found]) -> None:
    """While Flux has a share in a field, it stays although the chart drops it."""
    for item in await _candidates(documents, target, survey, new):
        if item.path and item.live and ownership.from_flux(item.live) and not (item.document and item.document.is_hook):
            live = await survey.cluster.get(item.path)
            if live and ownership.from_flux(live):
                await survey.cluster.patch(item.path, ownership.handed_to_helm(live))


async def _candidates(documents: list[Document], target: Target, survey: Survey, new: list[Found]) -> list[Found]:
    """The objects that Flux may have written last. `new` lacks those of a release that has our labels."""
    release = await target.release()
    if not (release and release.is_ours):
        return new
    return [] if release.latest.made_by_us else await survey.rendered(documents)  # Flux's revision inherits them.


def _origin(live: Object) -> Place:
    labels = live["metadata"].get("labels") or {}
    return Place(labels.get(f"{RELEASE_GROUP}/namespace", ""), labels.get(f"{RELEASE_GROUP}/name", ""))


async def _helm_release(place: Place, target: Target) -> Object | None:
    resource = await target.discovery.preferred(RELEASE_GROUP, "HelmRelease")
    try:
        return await target.own.get(resource.path(*place)) if resource else None
    except ApiError as error:  # Someone who runs `diff` may have no right to look.
        if error.code != 403:
            raise
        return None
