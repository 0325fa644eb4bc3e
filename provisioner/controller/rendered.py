"""Runs between Helm's rendering and its first change. Whatever it raises stops Helm with nothing applied."""

from functools import partial

from provisioner import threads
from provisioner.api import manifests
from provisioner.api.manifests import Document
from provisioner.api.names import owner_labels
from provisioner.cluster import objects
from provisioner.controller import definitions
from provisioner.controller.adoption.admit import admit
from provisioner.controller.run import Run


class Inspection:
    def __init__(self, run: Run, updates: definitions.Updates) -> None:
        self._run = run
        self._updates = updates
        self._unchecked: list[Document] = []

    async def transform(self, rendered: str) -> str:
        """Return the manifests with our labels."""
        run = self._run
        documents = await threads.compute(len(rendered), partial(manifests.split, rendered))
        await _learn_secrets(run, documents)
        await definitions.check_rendered(run, documents, self._updates)
        if self._helm_finds_every_clash(documents):
            self._unchecked = documents
        else:
            documents = await admit(run, documents)
        await definitions.update(run, self._updates)
        label = partial(Document.labelled, labels=owner_labels(run.name), from_helm_4=run.tools.helm.major >= 4)
        return await threads.compute(len(rendered), lambda: manifests.join([label(each) for each in documents]))

    async def explain(self, error: Exception) -> None:
        """Helm names only the first clash. This raises an error that names all."""
        if self._unchecked and "cannot be imported into the current release" in str(error):
            await admit(self._run, self._unchecked)

    def _helm_finds_every_clash(self, documents: list[Document]) -> bool:
        """Then we need not read each object too. It misses those of hooks, and of rukpak, which leaves a status."""
        run = self._run
        is_new = "status" not in run.bundle.body and not run.bundle.finalizers
        has_hooks = any(each.hook_events - (set() if run.spec.helm.test else {"test"}) for each in documents)
        return is_new and not (has_hooks or run.spec.adopt.enabled or self._updates.bodies)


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
