"""Refuses an adoption that would change what the user did not ask to change."""

from provisioner.api import lost_values, manifests, ownership, rukpak
from provisioner.api.errors import ProvisionerError
from provisioner.api.names import Object
from provisioner.api.release import Record, Release
from provisioner.api.text import some_of
from provisioner.cluster.survey import Found
from provisioner.reconcile.target import Target


async def refuse_lost_values(release: Release, wanted: Object, target: Target) -> None:
    """This holds for every attempt, until a revision of ours has been deployed."""
    previous = release.deployed or release.latest
    if not previous.has_anothers_values or previous.status == "uninstalled":
        return
    fields = await target.records.fields(previous.number)
    if keys := lost_values.lost_keys(fields.get("config") or {}, wanted):
        raise ProvisionerError(f"Nothing was changed. {lost_values.refusal(keys)}")


def refuse_templates(existing: list[Found], theirs: Record | None) -> None:
    """For the classes whose files we install as they are."""
    documents = manifests.split(theirs.manifest) if theirs else []
    recorded = {(body["kind"], body["metadata"].get("name")): body for doc in documents for body in doc.bodies()}
    fields = []
    for found in existing:
        from_rukpak = found.live if found.live and ownership.from_rukpak(found.live) else None
        installed = recorded.get((found.ref.kind, found.ref.name), from_rukpak)
        fields += [f"{path} of {found.ref}" for path in sorted(rukpak.rendered_fields(found.wanted, installed))]
    if fields:
        raise ProvisionerError(
            "Nothing was changed. rukpak rendered {{ … }} as a template, and we would install it as text: "
            f"{some_of(fields)}. Write the value itself into the manifest."
        )
