"""Runs between Helm's rendering and its first change. Whatever it raises stops Helm with nothing applied."""

import asyncio
from functools import partial

from provisioner.api import manifests
from provisioner.api.manifests import Document
from provisioner.api.names import owner_labels
from provisioner.cluster import objects
from provisioner.controller import definitions
from provisioner.controller.adoption.admit import admit
from provisioner.controller.run import Run


async def inspect(run: Run, updates: definitions.Updates, rendered: str) -> str:
    """Return the manifests with our labels."""
    documents = await asyncio.to_thread(manifests.split, rendered)
    await _learn_secrets(run, documents)
    await definitions.check_rendered(run, documents, updates)
    documents = await admit(run, documents)
    await definitions.update(run, updates)
    label = partial(Document.labelled, labels=owner_labels(run.name), from_helm_4=run.tools.helm.major >= 4)
    return await asyncio.to_thread(lambda: manifests.join([label(each) for each in documents]))


async def _learn_secrets(run: Run, documents: list[Document]) -> None:
    """From here on, no error can quote a secret that we do not know."""
    for document in documents:
        run.memory.redactor.learn(document.secrets())
        for ref in document.refs():
            if ref.kind == "Secret" and ref.name:
                live = await objects.read_data(
                    run.cluster, "Secret", ref.namespace or run.spec.install_namespace, ref.name
                )
                run.memory.redactor.learn(value.decode(errors="replace") for value in (live or {}).values())
