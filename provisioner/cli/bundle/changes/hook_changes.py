"""How the hooks that would run differ from those of the deployed revision."""

from provisioner.api.forecast import Forecast
from provisioner.api.inventory import Listing
from provisioner.api.manifests import Document, Ref
from provisioner.api.names import Object
from provisioner.api.redaction import Redactor
from provisioner.cli.bundle.changes.compare import Change, compare_all
from provisioner.reconcile.target import Target


async def find(hooks: list[Document], forecast: Forecast, target: Target, redact: Redactor) -> list[Change]:
    release = await target.release()
    if not (release and release.deployed and forecast.hooks):
        return []
    stored = (await target.records.fields(release.deployed.number)).get("hooks") or []
    running = Listing.of(forecast.hooks, target.namespace)

    async def index(documents: list[Document]) -> dict[Ref, Object]:
        bodies = [body for document in documents for body in document.bodies()]
        refs = await target.survey.placed(map(Ref.of, bodies))
        return {ref: body for ref, body in zip(refs, bodies, strict=True) if ref in running}

    changes = compare_all(await index([Document(hook["manifest"]) for hook in stored]), await index(hooks), redact)
    return [
        Change(change.ref, change.verb, [f"{line} (a hook)" for line in change.lines[:2]] + change.lines[2:])
        for change in changes
    ]
