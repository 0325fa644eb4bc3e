"""A chart in a Helm repository or an OCI registry."""

from provisioner.api.semver import Range
from provisioner.api.spec import HelmSource
from provisioner.sources.charts import pull
from provisioner.sources.charts.repository import Repository
from provisioner.sources.context import Context, Snapshot
from provisioner.sources.verify import chart
from provisioner.sources.verify.trust import ANYONE, Trust


async def fetch(source: HelmSource, context: Context, previous: Snapshot | None, trust: Trust = ANYONE) -> Snapshot:
    wanted, identity = Range(source.version), await context.identity(source.auth)
    insecure = source.auth.insecure_skip_verify
    repository = Repository.at(source.repository, identity.authorization, insecure, identity.tls_files)
    found = await pull.find(repository, source.chart, wanted, context, ignore_digest=source.ignore_index_digest)
    context.tally.revision = found.version
    if previous and previous.marker == found.marker:
        return previous
    if trust == ANYONE:
        digest, signer = await found.files(), ""
    else:
        digest, signer = await chart.verified_files(source.chart, found, trust, context)
    return Snapshot(
        digest,
        f"the chart {source.chart} {found.version} from {repository.public}",
        {"repository": repository.public, "chart": source.chart, "version": found.version},
        found.marker,
        signer=signer,
    )
