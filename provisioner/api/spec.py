"""The BundleDeployment's spec as types. The CRD has already refused most bad input; defaults live here."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from provisioner.api.errors import ProvisionerError
from provisioner.api.manifests import Ref
from provisioner.api.names import CLASSES, FINALIZER, RUKPAK_FINALIZERS, Object

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_TERM = r"(\d+(?:\.\d+)?)(ms|s|m|h)"


def parse_duration(text: str) -> float:
    if not re.fullmatch(f"(?:{_TERM})+", text):
        raise ValueError(f"{text!r} is not a duration; write one such as 90s, 5m or 1h30m")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_TERM, text))


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(seconds, 60)
    return (f"{minutes:.0f}m" if minutes else "") + (f"{rest:g}s" if rest or not minutes else "")


Seconds = Annotated[float, BeforeValidator(parse_duration)]


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True)


class Named(Model):
    name: str = ""


class Auth(Model):
    secret: Named = Named()
    insecure_skip_verify: bool = False


class HttpSource(Model):
    url: str
    auth: Auth = Auth()


class ConfigMapSource(Model):
    config_map: Named
    path: str = ""


class GitRef(Model):
    branch: str = ""
    tag: str = ""
    commit: str = ""


class GitSource(Model):
    repository: str
    directory: str = ""
    ref: GitRef = GitRef()
    auth: Auth = Auth()


class ImageSource(Model):
    ref: str
    pull_secret: str = ""
    insecure_skip_tls_verify: bool = Field(False, alias="insecureSkipTLSVerify")
    certificate_data: str = ""


class HelmSource(Model):
    repository: str
    chart: str
    version: str = ""
    auth: Auth = Auth()


class Source(Model):
    type: str
    builtin: Named | None = None
    http: HttpSource | None = None
    config_maps: tuple[ConfigMapSource, ...] = ()
    git: GitSource | None = None
    image: ImageSource | None = None
    helm: HelmSource | None = None

    @property
    def references(self) -> set[tuple[str, str]]:
        """The kind and name of each object in the system namespace that this source reads."""
        secrets = [each.auth.secret.name for each in (self.http, self.git, self.helm) if each]
        secrets += [self.image.pull_secret] if self.image else []
        return {("ConfigMap", each.config_map.name) for each in self.config_maps} | {
            ("Secret", name) for name in secrets if name
        }


class ValuesReference(Model):
    secret: Named | None = None
    config_map: Named | None = None
    key: str = "values.yaml"

    @property
    def reference(self) -> tuple[str, str]:
        return ("Secret", self.secret.name) if self.secret else ("ConfigMap", (self.config_map or Named()).name)


class Config(Model):
    model_config = ConfigDict(extra="allow")

    values: Any = None
    values_from: tuple[ValuesReference, ...] = ()


class Switch(Model):
    disabled: bool = False


class Preflight(Model):
    crd_upgrade_safety: Switch = Switch()


class HelmOptions(Model):
    wait: bool = False
    test: bool = False
    disable_hooks: bool = False
    history_limit: int = 5


class Ignored(Model):
    kind: str = ""
    name: str = ""
    paths: tuple[str, ...] = ()


class Drift(Model):
    mode: Literal["Repair", "Report", "Disabled"] = "Repair"
    ignore: tuple[Ignored, ...] = ()


class Gate(Model):
    api_version: str
    kind: str
    name: str = ""
    namespace: str = ""
    label_selector: str = ""
    expression: str
    stable_for: Seconds = 0.0


class Replaced(Model):
    api_version: str
    kind: str
    namespace: str = ""
    name: str
    by: str = ""

    @property
    def ref(self) -> Ref:
        return Ref(self.api_version, self.kind, self.namespace, self.name)


class Adopt(Model):
    enabled: bool = False
    replaces: tuple[Replaced, ...] = ()


class Spec(Model):
    provisioner_class_name: str
    install_namespace: str
    source: Source
    config: Config = Config()
    preflight: Preflight = Preflight()
    create_namespace: bool = False
    service_account_name: str = ""
    timeout: Seconds = 300.0
    interval: Seconds = 600.0
    suspend: bool = False
    deletion_policy: Literal["Delete", "Orphan"] = "Delete"
    on_failure: Literal["Retry", "Rollback"] = "Retry"
    hide_notes: bool = False
    helm: HelmOptions = HelmOptions()
    drift: Drift = Drift()
    depends_on: tuple[Named, ...] = ()
    ready_when: tuple[Gate, ...] = ()
    adopt: Adopt = Adopt()


@dataclass(frozen=True)
class Bundle:
    """A BundleDeployment as the API server returned it."""

    body: Object

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def uid(self) -> str:
        return str(self.body["metadata"]["uid"])

    @property
    def generation(self) -> int:
        return int(self.body["metadata"]["generation"])

    @property
    def deleting(self) -> bool:
        return "deletionTimestamp" in self.body["metadata"]

    @property
    def finalizers(self) -> list[str]:
        return list(self.body["metadata"].get("finalizers", []))

    @property
    def user(self) -> str:
        """Whom to act as, or "" for the controller itself."""
        spec = self.body["spec"]
        account = spec.get("serviceAccountName")
        return f"system:serviceaccount:{spec['installNamespace']}:{account}" if account else ""

    @property
    def annotations(self) -> dict[str, str]:
        return dict(self.body["metadata"].get("annotations", {}))

    @property
    def is_ours(self) -> bool:
        if self.deleting and FINALIZER in self.finalizers:
            return True
        has_work = not self.deleting or not RUKPAK_FINALIZERS.isdisjoint(self.finalizers)
        return has_work and self.body["spec"]["provisionerClassName"] in CLASSES

    @property
    def foreign_finalizers(self) -> list[str]:
        return [each for each in self.finalizers if each != FINALIZER and each not in RUKPAK_FINALIZERS]

    @cached_property
    def spec(self) -> Spec:
        try:
            return Spec.model_validate(self.body["spec"])
        except ValidationError as error:
            causes = [f"spec.{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()]
            raise ProvisionerError("; ".join(causes)) from error
