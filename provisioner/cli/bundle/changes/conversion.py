"""What `convert` does with each object that it is given."""

from collections.abc import Sequence

from provisioner.api import v1alpha1
from provisioner.api.errors import ProvisionerError
from provisioner.api.flux import release
from provisioner.api.flux.given import Given, is_release, is_source
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cli.bundle.changes import documents, files
from provisioner.cli.bundle.session import Session


class Converter:
    def __init__(
        self, paths: Sequence[str], session: Session, namespace: str | None, system_namespace: str, *, recursive: bool
    ) -> None:
        self.has_failed = False
        self._session = session
        self._namespace = namespace
        self._objects = list(files.with_origins(paths, session.note, recursive=recursive))
        self._given = Given((body for _, body in self._objects), namespace or "default", system_namespace)
        self._made: dict[Ref, Object] = {}

    def run(self) -> list[Object]:
        results, is_flux = [], any(is_release(body) for _, body in self._objects)
        for file, body in self._objects:
            ref = Ref.of(body)
            try:
                if is_release(body):
                    results += self._from_flux(body)
                elif ref.api_version == v1alpha1.OLD_VERSION:
                    results.append(self._from_rukpak(body))
                elif is_flux and ref.group == "kustomize.config.k8s.io":
                    self._session.note(
                        f"Skipped {file}; to convert what it builds, use "
                        "`kubectl kustomize FOLDER | kubectl bundle convert -f -`."
                    )
                elif not (is_flux and is_source(body)):
                    results.append(body)
            except ProvisionerError as error:
                self._session.error(f"{file}: {ref}: {error}" if is_release(body) else f"{ref}: {error}")
                self.has_failed = True
        used = {Ref.of(body) for body in self._given.used}
        for _, body in self._objects:
            if is_source(body) and Ref.of(body) not in used:
                fate = "is left out" if is_flux else "passes through"
                self._session.note(f"{Ref.of(body)} {fate}, since no converted HelmRelease names it.")
        return results

    def _from_rukpak(self, body: Object) -> Object:
        if not documents.is_bundle(body):
            raise ProvisionerError("v1alpha2 has no such kind; put its source in a BundleDeployment.")
        converted, notes = v1alpha1.convert(body, self._namespace)
        for note in notes:
            self._session.note(f"{Ref.of(body).name}: {note}")
        return converted

    def _from_flux(self, body: Object) -> list[Object]:
        conversion = release.convert(body, self._given)
        name, namespace = conversion.bundle["metadata"]["name"], conversion.bundle["spec"]["installNamespace"]
        new = {Ref.of(made): made for made in (*conversion.secrets, conversion.bundle)}
        if clash := next((ref for ref, made in new.items() if self._made.get(ref, made) != made), None):
            raise ProvisionerError(f"it needs another {clash} than an earlier one does; rename one of the two.")
        new = {ref: made for ref, made in new.items() if ref not in self._made}
        self._made |= new
        notes = conversion.notes if new else []
        if self._namespace not in (None, namespace) and Ref.of(body).namespace:
            notes.append(f"--install-namespace has no effect, since the release is in {namespace}.")
        notes += [f"The output has the {ref}, a copy of what was given." for ref in new if ref.kind == "Secret"]
        for note in notes:
            self._session.note(f"{name}: {note}")
        return list(new.values())
