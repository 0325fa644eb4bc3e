"""From what should be installed to its documents, by the same steps as an install."""

import asyncio
from dataclasses import dataclass, replace

from provisioner.api.errors import ProvisionerError
from provisioner.api.redaction import Redactor
from provisioner.api.spec import format_duration
from provisioner.formats.bundle import Prepared
from provisioner.helm import render
from provisioner.helm.command import HelmCommand
from provisioner.reconcile.release import patching
from provisioner.reconcile.release.desired import Desired


@dataclass(frozen=True)
class Draft:
    chart: Prepared  # Its files are gone by now.
    output: render.Rendering
    warnings: list[str]  # About patches that matched nothing.


def request_for(desired: Desired, chart: Prepared, *, upgrade: bool) -> render.Request:
    spec, brings_crds = desired.spec, bool(chart.definitions or chart.prerequisites)
    name, namespace = desired.release_name, spec.install_namespace
    return render.Request(name, namespace, chart.path, desired.values, upgrade, brings_crds, spec.adopt.enabled)


async def draft(
    desired: Desired, helm: HelmCommand, redactor: Redactor, *, upgrade: bool, awaits_kinds: bool = False
) -> Draft:
    """Clashes and invalid objects pass, to be named one by one. `awaits_kinds` says that others will bring CRDs."""
    spec, idle = desired.spec, frozenset[int]()
    try:
        async with desired.files(), asyncio.timeout(spec.timeout):
            chart = await desired.chart(helm.scratch)
            request = request_for(desired, chart, upgrade=upgrade)
            request = replace(request, brings_crds=request.brings_crds or awaits_kinds, adopt=True, validate=False)
            if spec.patches:
                patched = await patching.patch(helm, request, spec, redactor)
                request, idle = replace(request, chart=patched.chart), patched.idle
            output = await render.dry_run(helm, request, redactor)
    except TimeoutError:
        limit = format_duration(spec.timeout)
        raise ProvisionerError(f"Helm did not render the chart within {limit} (spec.timeout).") from None
    refs = [ref for document in output.documents + output.hook_documents for ref in document.refs()] if idle else []
    return Draft(chart, output, list(patching.idle_warnings(spec, idle, refs)))
