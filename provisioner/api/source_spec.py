"""`spec.source` as types."""

from typing import Annotated, ClassVar

from pydantic import Field

from provisioner.api.model import DNS_LABEL, Model, Named, with_name
from provisioner.api.schema import Rule, Schema

_STAYS_INSIDE = "!self.startsWith('/') && !('/' + self + '/').contains('/../')"


class Auth(Model):
    secret: Annotated[
        Named,
        Schema(
            "A Secret in the system namespace with username and password or bearerToken, and any of ca.crt, "
            "tls.crt and tls.key. For SSH it has ssh-privatekey and ssh-knownhosts."
        ),
    ] = Named()
    insecure_skip_verify: Annotated[bool, Schema("Accept any TLS certificate.")] = False


class HttpSource(Model):
    url: Annotated[
        str,
        Schema("The archive's address.", max_length=8192),
        Rule(r"self.matches('^(?i)https?://[^/\\s]')", "write a URL that starts with https:// or http://"),
    ]
    auth: Annotated[Auth, Schema("How to connect.")] = Auth()


class ConfigMapSource(Model):
    config_map: Annotated[Named, with_name(min_length=1)]
    path: Annotated[
        str,
        Schema("The folder that the keys go into. The default is the bundle's root.", max_length=1024),
        Rule(_STAYS_INSIDE, "write a path inside the bundle, such as templates, with no leading / and no .."),
    ] = ""


class GitRef(Model):
    branch: Annotated[str, Schema(max_length=255)] = ""
    tag: Annotated[str, Schema(max_length=255)] = ""
    commit: Annotated[
        str,
        Schema(max_length=64),
        Rule("self.matches('^([0-9a-fA-F]{7,64})?$')", "write the commit's hash; a name goes in branch or tag"),
    ] = ""

    crd_rules: ClassVar = [
        Rule(
            "[self.?branch, self.?tag, self.?commit].exists_one(each, each.orValue('') != '')",
            "set exactly one of branch, tag and commit",
        )
    ]


class GitSource(Model):
    repository: Annotated[
        str,
        Schema("The address, over https://, http://, ssh:// or git://, or as user@host:path.", max_length=2048),
        Rule(
            r"self.matches('^((?i:https?|ssh|git)://[^-/\\s]"
            r"|[\\w][\\w.-]*@[^-/\\s][^/\\s]*:\\S"
            r"|[\\w][\\w-]*[.][\\w.-]+:[^:\\s])')",
            "write an address that starts with https://, http://, ssh:// or git://, or user@host:path",
        ),
    ]
    directory: Annotated[
        str,
        Schema("The bundle's folder. The default is the repository's root.", max_length=1024),
        Rule(_STAYS_INSIDE, "write a path inside the repository, such as charts/app, with no leading / and no .."),
    ] = ""
    ref: Annotated[GitRef, Schema("One of branch, tag and commit.", required=True)] = GitRef()
    auth: Annotated[Auth, Schema("How to connect.")] = Auth()


class ImageSource(Model):
    ref: Annotated[
        str,
        Schema("For example registry.example/team/bundle:1.2, or with @sha256:... for a digest.", max_length=1024),
        Rule(
            r"self.matches('^[\\w\\[]\\S*$') && !self.contains('://')",
            "write an image reference such as registry.example/team/bundle:1.2, with no scheme",
        ),
    ]
    pull_secret: Annotated[
        str,
        Schema(
            "A Docker config Secret in the system namespace. It may hold bearerToken, ca.crt, tls.crt and tls.key.",
            max_length=253,
        ),
    ] = ""
    insecure_skip_tls_verify: Annotated[bool, Schema("Accept any TLS certificate.")] = Field(
        False, alias="insecureSkipTLSVerify"
    )
    certificate_data: Annotated[str, Schema("Further certificate authorities to trust, as PEM.")] = ""


class HelmSource(Model):
    repository: Annotated[
        str,
        Schema("The folder that holds index.yaml, or oci://host/path.", max_length=2048),
        Rule(
            r"self.matches('^(?i)(https?|oci)://[^/\\s]')", "write a URL that starts with https://, http:// or oci://"
        ),
    ]
    chart: Annotated[str, Schema("The chart's name.", min_length=1, max_length=253)]
    version: Annotated[
        str,
        Schema("A version, or a range such as ^1.2. The default is the newest that is no pre-release.", max_length=255),
    ] = ""
    auth: Annotated[Auth, Schema("How to connect.")] = Auth()
    ignore_index_digest: Annotated[
        bool, Schema("Take the chart and its dependencies even if index.yaml lists another digest, as Helm does.")
    ] = False


class Verifier(Model):
    secret: Annotated[
        Named,
        Schema("A Secret in the system namespace. Each of its entries holds one or more public keys.", required=True),
        with_name(min_length=1),
    ] = Named()


_NO_VERIFIER = "set cosign, provenance or git in source.verify, or leave verify out"
_MISFITS = {
    "cosign": "source.verify.cosign is for an image, or a helm source with oci://; use provenance or git for others",
    "provenance": "source.verify.provenance is for a helm or http source; use cosign for an image, and git for git",
    "git": "source.verify.git is for a git source; use cosign for an image, and provenance for a chart",
}


class Verify(Model):
    cosign: Annotated[Verifier | None, Schema("cosign's signature of an image, or of a chart in a registry.")] = None
    provenance: Annotated[Verifier | None, Schema("Helm's .prov file. The keys are OpenPGP's.")] = None
    git: Annotated[
        Verifier | None, Schema("The signature of the tag or commit. The keys are OpenPGP's, or SSH allowed signers.")
    ] = None

    crd_rules: ClassVar = [Rule("has(self.cosign) || has(self.provenance) || has(self.git)", _NO_VERIFIER)]

    @property
    def verifiers(self) -> dict[str, Verifier]:
        return {name: verifier for name, verifier in self if verifier}


class Source(Model):
    type: Annotated[
        str,
        Schema("The name of the member that is set.", enum=["builtin", "http", "configMaps", "git", "image", "helm"]),
    ]
    builtin: Annotated[
        Named | None,
        Schema("A chart that ships with the controller."),
        with_name("For example dra-driver-cpu.", max_length=63, pattern=DNS_LABEL),
    ] = None
    http: Annotated[HttpSource | None, Schema("A .tgz archive on a web server.")] = None
    config_maps: Annotated[
        tuple[ConfigMapSource, ...],
        Schema("ConfigMaps in the system namespace. Each key becomes a file.", max_items=256),
    ] = ()
    git: Annotated[GitSource | None, Schema("A folder of a git repository.")] = None
    image: Annotated[ImageSource | None, Schema("The file system of a container image.")] = None
    helm: Annotated[HelmSource | None, Schema("A chart in a Helm repository or an OCI registry.")] = None
    verify: Annotated[Verify | None, Schema("Install only what one of these keys has signed.")] = None
    digest: Annotated[
        str,
        Schema("Install only files with this digest, as status.resolvedSource.digest shows it.", max_length=71),
        Rule("self.matches('^(sha256:[0-9a-f]{64})?$')", "write sha256: and 64 lowercase hex digits"),
    ] = ""

    crd_rules: ClassVar = [
        *(
            Rule(
                f"(self.type == '{member}') == has(self.{member})",
                f"set source.{member} when source.type is {member}, and only then",
            )
            for member in ("builtin", "http", "git", "image", "helm")
        ),
        Rule(
            "(self.type == 'configMaps') == (has(self.configMaps) && size(self.configMaps) > 0)",
            "list at least one ConfigMap in source.configMaps when source.type is configMaps, and only then",
        ),
        Rule(
            "!self.?verify.?cosign.hasValue() || has(self.image) "
            "|| (has(self.helm) && self.helm.repository.matches('^(?i)oci://'))",
            _MISFITS["cosign"],
        ),
        Rule("!self.?verify.?provenance.hasValue() || has(self.helm) || has(self.http)", _MISFITS["provenance"]),
        Rule("!self.?verify.?git.hasValue() || has(self.git)", _MISFITS["git"]),
    ]

    def misfit_of_verify(self) -> str:
        """What the CRD's rules would say against `verify`."""
        if not self.verify:
            return ""
        is_oci = self.helm and self.helm.repository.lower().startswith("oci://")
        fits = {"cosign": self.image or is_oci, "provenance": self.helm or self.http, "git": self.git}
        given = self.verify.verifiers
        return next((_MISFITS[name] for name in given if not fits[name]), "") if given else _NO_VERIFIER

    @property
    def references(self) -> set[tuple[str, str]]:
        """The kind and name of each object in the system namespace that this source reads."""
        secrets = [member.auth.secret.name for member in (self.http, self.git, self.helm) if member]
        secrets += [self.image.pull_secret] if self.image else []
        secrets += [verifier.secret.name for verifier in self.verify.verifiers.values()] if self.verify else []
        return {("ConfigMap", entry.config_map.name) for entry in self.config_maps} | {
            ("Secret", name) for name in secrets if name
        }
