"""`spec.chart` or `spec.chartRef`, and the objects behind them, as `spec.source` and `valuesFiles`."""

import posixpath
import re
from dataclasses import dataclass, field

from provisioner.api import semver
from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.api.flux.fields import Fields, without_empty
from provisioner.api.flux.given import Given, Place
from provisioner.api.flux.logins import Logins
from provisioner.api.names import Object

_SUFFIX = (
    "makes Flux add {} to the chart's version, and we do not; pods restart if their template shows that version, "
    "as in the label helm.sh/chart"
)


@dataclass
class SourceReader:
    given: Given
    logins: Logins
    interval: float | None  # The HelmRelease's, which becomes the bundle's.
    specs: list[Fields] = field(default_factory=list)  # Of the other objects that were read.
    values_files: list[str] = field(default_factory=list)

    def read(self, release: Fields, namespace: str) -> Object:
        template, reference = release.at("chart"), release.at("chartRef")
        if bool(template) == bool(reference):
            raise release.error("chart", "or spec.chartRef must be set, and not both; correct it")
        if template:
            template.lose("metadata", "it is for Flux's HelmChart")
            return self._chart(template.at("spec"), namespace)
        kind, place, spec, _ = self._follow(reference, namespace, "OCIRepository", "HelmChart")
        return self._chart(spec, place.namespace) if kind == "HelmChart" else self._artifact(spec, place, release)

    def _follow(self, reference: Fields, namespace: str, *kinds: str) -> tuple[str, Place, Fields, Object]:
        reference.skip("apiVersion")
        kind = reference.required("kind")
        place = Place(reference.get("namespace", "") or namespace, reference.required("name"))
        if kind not in kinds:
            raise reference.error(
                "kind", f"is {kind}, which cannot be converted; put the chart in git, a Helm repository or a registry"
            )
        if not (body := self.given.find(kind, place)):
            raise ProvisionerError(
                f"{reference.path.removesuffix('.')} names the {kind} {place}, which is not among the given objects; "
                f"add its file with -f, or the output of `kubectl get {kind.lower()} {place.name} "
                f"-n {place.namespace} -o yaml`."
            )
        self.given.used.append(body)
        self.specs.append(spec := Fields(body, reference.notes, f"{kind} {place}: ").at("spec"))
        spec.lose("suspend", "the source is looked at unless the bundle is suspended", unless=False)
        spec.lose("provider", "no cloud identity is used, so name a Secret in the source's auth", unless="generic")
        spec.lose("proxySecretRef", "set HTTPS_PROXY for the controller")
        spec.lose("accessFrom")
        spec.lose("serviceAccountName", "name a Secret in the source's auth")
        if (timeout := spec.duration("timeout")) and timeout[0] != 60:  # The API server fills in that default.
            spec.lose("timeout", "the controller's --fetch-timeout applies")
        self._interval(spec)
        return kind, place, spec, body

    def _interval(self, spec: Fields) -> None:
        if (own := spec.duration("interval")) and own[0] != self.interval:
            spec.lose("interval", "the source is looked at in the bundle's one interval, which is the HelmRelease's")

    def _chart(self, chart: Fields, namespace: str) -> Object:
        name = chart.required("chart")
        kind, place, spec, body = self._follow(chart.at("sourceRef"), namespace, "HelmRepository", "GitRepository")
        if all(chart is not other for other in self.specs):
            self._interval(chart)
        by_revision = chart.choice("reconcileStrategy", "ChartVersion", "Revision") == "Revision"
        if kind == "HelmRepository":
            self._values_files(chart, ".")
            return self._repository(chart, name, spec, place)
        folder = _inside_source(name)
        if folder.endswith((".tgz", ".tar.gz")):
            raise chart.error("chart", "is a packaged chart in git, which cannot be converted; commit it unpacked")
        chart.skip("version")
        chart.lose("verify", "Flux applies it only to a registry")
        self._values_files(chart, folder)
        if by_revision:
            chart.note("reconcileStrategy", _SUFFIX.format("the commit"))
        else:
            chart.note(
                "reconcileStrategy",
                "is ChartVersion, which is not carried over; any change to the chart's files upgrades the bundle, "
                "also one that is in git already",
            )
        return self._git(spec, place, folder, body)

    def _values_files(self, chart: Fields, folder: str) -> None:
        paths = [*filter(None, [chart.get("valuesFile", "")]), *chart.texts("valuesFiles")]
        files = [posixpath.relpath(f"/{_inside_source(path)}", f"/{folder}") for path in paths]
        chart.lose("ignoreMissingValuesFiles", "remove the missing files from config.valuesFiles", unless=False)
        key = "valuesFiles" if chart.texts("valuesFiles") else "valuesFile"
        if files:
            chart.note(key, _SUFFIX.format("a number"))
        if files and "values.yaml" not in files:
            chart.note(
                key,
                "replaces the chart's values.yaml in Flux, and here that still applies below the files; "
                "set a default that you do not want to null",
            )
        self.values_files = files[1:] if files[:1] == ["values.yaml"] else files

    def _repository(self, chart: Fields, name: str, spec: Fields, place: Place) -> Object:
        spec.choice("type", "default", "oci")
        spec.lose("passCredentials", "credentials go only to the repository's own host", unless=False)
        url, version = _url(spec, "https", "http", "oci"), _range(chart, "version")
        helm = {"repository": url, "chart": name, "version": version, "auth": self._auth(spec, place, url)}
        if not url.startswith("oci://"):
            chart.lose("verify", "Flux applies it only to a registry")
        verify = self._cosign(chart, place) if url.startswith("oci://") else {}
        return without_empty({"type": "helm", "helm": without_empty(helm), "verify": verify})

    def _artifact(self, spec: Fields, place: Place, release: Fields) -> Object:
        url, ref = _url(spec, "oci"), spec.at("ref")
        repository, _, name = url.rstrip("/").rpartition("/")
        if repository == "oci:/":
            raise spec.error("url", "names no chart; write oci://host/path/chart")
        tag, version = ref.get("tag", "").replace("_", "+"), _range(ref, "semver")
        if ref.get("digest", ""):
            if not semver.parse(tag):
                raise ref.error("digest", "cannot be converted, since we choose a chart by version; add its ref.tag")
            version = tag
            ref.lose("digest", "the tag is followed, so use source.verify to be sure of its content")
        elif not ref.get("semver", ""):
            if tag in ("", "latest"):
                ref.note("tag", "is latest, which is not carried over; the newest version is installed")
            elif not semver.parse(tag):
                raise ref.error("tag", "is no version, and we choose a chart by version; write that, or ref.semver")
            else:
                version = tag
        ref.lose("semverFilter", "every tag in the range counts")
        layer = spec.at("layerSelector")
        layer.skip("operation")
        layer.lose("mediaType", "Helm's layer is taken", unless="application/vnd.cncf.helm.chart.content.v1.tar+gzip")
        spec.lose("ignore", "use .helmignore")
        release.note("chartRef", _SUFFIX.format("the digest"))
        helm = {"repository": repository, "chart": name, "version": version, "auth": self._auth(spec, place, url)}
        return without_empty({"type": "helm", "helm": without_empty(helm), "verify": self._cosign(spec, place)})

    def _auth(self, spec: Fields, place: Place, url: str) -> Object:
        auth = self.logins.auth(spec, place.namespace, url)
        if spec.get("insecure", False) and url.startswith("oci://"):
            spec.note("insecure", "becomes auth.insecureSkipVerify, which also accepts any certificate")
            return auth | {"insecureSkipVerify": True}
        return auth

    def _cosign(self, spec: Fields, place: Place) -> Object:
        verify = spec.at("verify")
        if verify.get("provider", "cosign") == "cosign" and verify.at("secretRef"):
            verify.skip("matchOIDCIdentity")  # A key wins over it.
            return {"cosign": self.logins.keys(verify, place.namespace, ending=".pub")}
        if spec.body.get("verify") is not None:
            verify.lose_whole("only cosign with a key is possible, so no signature is checked")
        return {}

    def _git(self, spec: Fields, place: Place, folder: str, body: Object) -> Object:
        url, ref, verify = _url(spec, "https", "http", "ssh"), _git_ref(spec.at("ref"), body), spec.at("verify")
        spec.lose("recurseSubmodules", "a submodule among the chart's files is an error", unless=False)
        spec.lose("include", "the chart must be whole in this repository")
        spec.lose("ignore", "use .helmignore")
        spec.lose("sparseCheckout", "the whole commit is fetched")
        git = {
            "repository": url,
            "directory": "" if folder == "." else folder,
            "ref": ref,
            "auth": self.logins.auth(spec, place.namespace, url),
        }
        source = {"type": "git", "git": without_empty(git)}
        if not verify:
            return source
        mode = verify.choice("mode", "HEAD", "head", "Tag", "TagAndHEAD")
        if "tag" in ref or mode not in ("HEAD", "head"):
            verify.note(
                "mode", "is not carried over; a signed tag's signature counts alone, and otherwise the commit's"
            )
        return source | {"verify": {"git": self.logins.keys(verify, place.namespace)}}


def _git_ref(ref: Fields, repository: Object) -> Object:
    """In Flux's order of precedence."""
    commit, name, versions, tag, branch = (ref.get(key, "") for key in ("commit", "name", "semver", "tag", "branch"))
    if commit:
        if not re.fullmatch("[0-9a-fA-F]{7,64}", commit):
            raise ref.error("commit", "is not a commit's hash; correct it")
        return {"commit": commit}
    if name:
        if not (match := re.fullmatch("refs/(heads|tags)/(.+)", name)):
            raise ref.error("name", "is neither a branch nor a tag, and cannot be converted; write ref.commit")
        return {"branch" if match[1] == "heads" else "tag": match[2]}
    if versions:
        revision = Fields(repository, []).at("status").at("artifact").get("revision", "")
        if "@" not in revision:
            raise ref.error("semver", "cannot be converted, since we follow no range of git tags; write ref.tag")
        tag = revision.rpartition("@")[0]
        ref.lose("semver", f"the bundle stays at the tag {tag}, which Flux has chosen")
    return {"tag": tag} if tag else {"branch": branch or "master"}


def _url(spec: Fields, *schemes: str) -> str:
    url = spec.required("url")
    if not re.match(rf"(?:{'|'.join(schemes)})://[^-/\s]", url):
        raise spec.error("url", f"must begin with {' or '.join(f'{scheme}://' for scheme in schemes)}; correct it")
    return url


def _range(fields: Fields, key: str) -> str:
    text = fields.get(key, "")
    try:
        semver.Range(text)
    except SourceError as error:
        raise fields.error(key, f"is wrong: {str(error).removesuffix('.')}") from None
    return "" if text == "*" else text


def _inside_source(path: str) -> str:
    """For Flux, neither a leading / nor .. leaves the source."""
    return posixpath.normpath(f"/{path.lstrip('/')}").lstrip("/") or "."
