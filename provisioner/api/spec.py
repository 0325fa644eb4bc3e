"""The BundleDeployment's spec as types. Defaults live here, and the annotations make the CRD (see schema.py)."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Literal

from pydantic import BeforeValidator

from provisioner.api.config_spec import OWN_NAMESPACE_ONLY
from provisioner.api.config_spec import Config as Config
from provisioner.api.config_spec import ValuesReference as ValuesReference
from provisioner.api.manifests import DATA_KINDS, Ref
from provisioner.api.model import DNS_LABEL, with_name
from provisioner.api.model import Model as Model
from provisioner.api.model import Named as Named
from provisioner.api.names import CLASSES, COLLECTION, FINALIZER, KIND, RUKPAK_FINALIZERS
from provisioner.api.patch_spec import MOST_PATCHES, Patch
from provisioner.api.schema import Column, Rule, Schema
from provisioner.api.source_spec import Auth as Auth
from provisioner.api.source_spec import ConfigMapSource as ConfigMapSource
from provisioner.api.source_spec import GitRef as GitRef
from provisioner.api.source_spec import GitSource as GitSource
from provisioner.api.source_spec import HelmSource as HelmSource
from provisioner.api.source_spec import HttpSource as HttpSource
from provisioner.api.source_spec import ImageSource as ImageSource
from provisioner.api.source_spec import Source as Source
from provisioner.api.stored import Stored

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_TERM = r"([0-9]{1,18}(?:\.[0-9]+)?)(ms|s|m|h)"


def parse_duration(text: str) -> float:
    if not re.fullmatch(f"(?:{_TERM})+", text):
        raise ValueError(f"{text!r} is not a duration; write one such as 90s, 5m or 1h30m")
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_TERM, text))


def format_duration(seconds: float) -> str:
    minutes, rest = divmod(seconds, 60)
    return (f"{minutes:.0f}m" if minutes else "") + (f"{rest:g}s" if rest or not minutes else "")


Seconds = Annotated[float, BeforeValidator(parse_duration), Schema(type="string", max_length=32)]
IS_DURATION = "self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h))+$')"
_AT_LEAST_A_SECOND = Rule(
    f"{IS_DURATION} && duration(self) >= duration('1s')",
    "write a duration of at least 1s with its unit, such as 90s, 5m or 1h30m",
)
_ApiVersion = Annotated[str, Schema(max_length=320, pattern="^([a-z0-9][-a-z0-9.]*/)?[a-z0-9][-a-z0-9]*$")]
_Kind = Annotated[str, Schema(min_length=1, max_length=63)]
_Pointer = Annotated[
    str, Schema(max_length=512), Rule("self.startsWith('/')", "write a JSON pointer, such as /spec/replicas")
]
_Dependency = Annotated[Named, with_name(max_length=52, pattern="^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]


def _immutable(field: str) -> Rule:
    return Rule("self == oldSelf", f"{field} is immutable; delete the BundleDeployment and create it again")


class Switch(Model):
    disabled: bool = False


class Preflight(Model):
    crd_upgrade_safety: Annotated[
        Switch,
        Schema("Refuses a change to a CRD that would strand stored objects."),
    ] = Switch()


_HOLDS_DATA = str([kind for _, kind in DATA_KINDS])  # A list in CEL.


class Recreated(Model):
    kind: Annotated[
        _Kind, Rule(f"!(self in {_HOLDS_DATA})", "this kind holds data, and is never recreated; remove the entry")
    ]
    name: Annotated[str, Schema("Without it, every object of the kind.", max_length=253)] = ""


class HelmOptions(Model):
    wait: Annotated[
        bool,
        Schema("Make Helm wait for readiness before its post-install and post-upgrade hooks."),
    ] = False
    test: Annotated[bool, Schema("Run the chart's tests when a revision is healthy. Ready waits for them.")] = False
    disable_hooks: Annotated[bool, Schema("Skip the chart's hooks.")] = False
    history_limit: Annotated[
        int, Schema("How many revisions to keep. The default is 5, and 0 keeps all.", minimum=0)
    ] = 5
    server_side: Annotated[
        Literal["Auto", "Always", "Never"],
        Schema(
            "Whether Helm applies on the server. Auto (the default) does as stock Helm does: Helm 4 applies a new "
            "release on the server and keeps an existing release's method, and Helm 3 applies on the client."
        ),
    ] = "Auto"
    recreate: Annotated[
        tuple[Recreated, ...],
        Schema("Objects to delete and create again when an immutable field changes.", max_items=64),
    ] = ()


class Prune(Model):
    data: Annotated[
        Literal["Keep", "Delete"],
        Schema(
            "For claims, volumes, Namespaces and CRDs. Keep (the default) lists them in status.leftovers.kept, and "
            "Delete deletes them once the new revision is deployed."
        ),
    ] = "Keep"


class Ignored(Model):
    kind: Annotated[str, Schema(max_length=63)] = ""
    name: Annotated[str, Schema(max_length=253)] = ""
    paths: Annotated[tuple[_Pointer, ...], Schema(max_items=64)] = ()


class Drift(Model):
    mode: Annotated[
        Literal["Repair", "Report", "Disabled"], Schema("Repair (the default) restores it, and Report only says so.")
    ] = "Repair"
    ignore: Annotated[
        tuple[Ignored, ...],
        Schema("What to leave alone. An empty kind or name matches all, and no paths the whole object.", max_items=64),
    ] = ()


class Gate(Model):
    api_version: _ApiVersion
    kind: _Kind
    name: Annotated[
        str,
        Schema("One object. Without it, every object that labelSelector matches.", max_length=253),
    ] = ""
    namespace: Annotated[
        str,
        Schema(
            "The default is installNamespace, and * means all.", max_length=63, pattern="^([*]|[a-z0-9][-a-z0-9]*)?$"
        ),
    ] = ""
    label_selector: Annotated[str, Schema("As for kubectl -l.", max_length=1024)] = ""
    expression: Annotated[
        str,
        Schema(
            "CEL over `object`. It must be true for every match, and there must be one.", min_length=1, max_length=4096
        ),
    ]
    stable_for: Annotated[
        Seconds,
        Schema("How long it must have been true without a break. The default is 0s."),
        Rule(IS_DURATION, "write a duration with its unit, such as 30s or 2m"),
    ] = 0.0


class HealthCheck(Model):
    api_version: _ApiVersion
    kind: _Kind
    name: Annotated[str, Schema("Without it, every object of the kind in this bundle.", max_length=253)] = ""
    healthy: Annotated[str, Schema("CEL over `object`. While it is true, the object is healthy.", max_length=4096)] = ""
    failed: Annotated[str, Schema("CEL over `object`. While it is true, the object has failed.", max_length=4096)] = ""

    crd_rules: ClassVar = [
        Rule("self.?healthy.orValue('') != '' || self.?failed.orValue('') != ''", "set healthy, failed or both")
    ]


class Health(Model):
    warnings: Annotated[
        Literal["Report", "Fail", "Ignore"],
        Schema(
            "Report (the default) lists them in the condition Warning, Fail also makes the bundle Unhealthy, and "
            "Ignore does not look for them."
        ),
    ] = "Report"
    checks: Annotated[
        tuple[HealthCheck, ...], Schema("Your own rules for objects of this bundle, in place of ours.", max_items=64)
    ] = ()


class Receiver(Model):
    secret: Annotated[
        Named,
        Schema("A Secret in the system namespace. Its key `urls` has Apprise URLs, one to a line."),
        with_name(min_length=1),
    ]


class Replaced(Model):
    api_version: _ApiVersion
    kind: _Kind
    namespace: Annotated[str, Schema("The default is installNamespace.", max_length=63)] = ""
    name: Annotated[str, Schema(min_length=1, max_length=253)]
    by: Annotated[str, Schema("The name of its successor in the chart.", max_length=253)] = ""

    crd_rules: ClassVar = [
        Rule(
            "self.kind != 'DaemonSet' || self.?by.orValue('') != ''",
            "set `by` to the name of the chart's DaemonSet that takes over the nodes",
        )
    ]

    @property
    def ref(self) -> Ref:
        return Ref(self.api_version, self.kind, self.namespace, self.name)


class Adopt(Model):
    enabled: Annotated[
        bool, Schema("Take over objects of the same name in place, and a Helm release of this name.")
    ] = False
    drop_values: Annotated[
        bool, Schema("Adopt a release even if the spec does not set all of its values, as when the chart is another.")
    ] = False
    replaces: Annotated[
        tuple[Replaced, ...],
        Schema("Old objects under other names. They are deleted once the bundle is healthy.", max_items=256),
    ] = ()

    crd_rules: ClassVar = [
        Rule(
            "self.?enabled.orValue(false) || size(self.?replaces.orValue([])) == 0",
            "set adopt.enabled to true, or remove adopt.replaces",
        )
    ]


class Spec(Model):
    provisioner_class_name: Annotated[
        str,
        Schema(
            "core-rukpak-io-helm, -kustomize, -plain or -registry. Others are left to their controllers. Immutable."
        ),
        Schema(max_length=253, pattern=DNS_LABEL),
        _immutable("provisionerClassName"),
        Column(70, "Provisioner", wide=True),
    ]
    install_namespace: Annotated[
        str,
        Schema("Where the release is stored, and the default namespace of its objects. Immutable."),
        Schema(max_length=63, pattern=DNS_LABEL),
        _immutable("installNamespace"),
    ]
    release_name: Annotated[
        str,
        Schema("The name of the Helm release. The default is the bundle's. Immutable."),
        Schema(max_length=53, pattern=r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$"),
    ] = ""
    source: Annotated[Source, Schema("Where the bundle's files come from. Set `type` and the member of that name.")]
    # Other provisioner classes keep their own settings here.
    config: Annotated[Config, Schema("Settings for the bundle.", keeps_unknown=True)] = Config()
    patches: Annotated[
        tuple[Patch, ...],
        Schema("Changes to the rendered objects, as in a kustomization. They apply in order.", max_items=MOST_PATCHES),
    ] = ()
    preflight: Annotated[Preflight, Schema("Checks before an install or an upgrade.")] = Preflight()
    create_namespace: Annotated[
        bool, Schema("Create installNamespace if it is missing. It is never deleted, unless an overlay lists it.")
    ] = False
    service_account_name: Annotated[
        str,
        Schema("A ServiceAccount in installNamespace. Everything for this bundle is done with its rights."),
        Schema(max_length=253, pattern="^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$"),
    ] = ""
    timeout: Annotated[
        Seconds,
        Schema("The time allowed for one Helm action, and for becoming healthy. The default is 5m."),
        _AT_LEAST_A_SECOND,
    ] = 300.0
    interval: Annotated[
        Seconds, Schema("How often a source that can change is looked at. The default is 10m."), _AT_LEAST_A_SECOND
    ] = 600.0
    suspend: Annotated[bool, Schema("Stop fetching, installing and upgrading. Deletion still works.")] = False
    deletion_policy: Annotated[
        Literal["Delete", "Orphan"],
        Schema("On deletion, Delete (the default) uninstalls the release and Orphan keeps everything."),
    ] = "Delete"
    on_failure: Annotated[
        Literal["Retry", "Rollback"],
        Schema("After a failed upgrade, Retry (the default) tries again and Rollback goes back once."),
    ] = "Retry"
    approval: Annotated[
        Literal["Automatic", "Manual", "Destructive"],
        Schema(
            "Which installs and upgrades publish status.plan and wait for its approval: none (Automatic, the default), "
            "all (Manual), or those that delete or recreate an object (Destructive)."
        ),
    ] = "Automatic"
    hide_notes: Annotated[bool, Schema("Keep the chart's NOTES.txt out of the status.")] = False
    helm: Annotated[HelmOptions, Schema("Options for Helm. They apply from the next action on.")] = HelmOptions()
    drift: Annotated[Drift, Schema("What to do when an installed object is deleted or edited.")] = Drift()
    health: Annotated[Health, Schema("How the bundle's health is judged.")] = Health()
    notify: Annotated[
        tuple[Receiver, ...], Schema("Whom to tell when the bundle fails, and when it recovers.", max_items=8)
    ] = ()
    prune: Annotated[Prune, Schema("What to do with objects that an upgrade or a rollback drops.")] = Prune()
    depends_on: Annotated[
        tuple[_Dependency, ...],
        Schema(
            "Bundles that must be Ready before this one is installed or upgraded, and that outlast it.", max_items=256
        ),
    ] = ()
    ready_when: Annotated[
        tuple[Gate, ...], Schema("Gates on any objects. Ready is true only while every one is met.", max_items=32)
    ] = ()
    adopt: Annotated[
        Adopt, Schema("Take over what is already in the cluster. `kubectl bundle migrate` writes this.")
    ] = Adopt()

    crd_rules: ClassVar = [OWN_NAMESPACE_ONLY]


@dataclass(frozen=True)
class Bundle(Stored):
    """A BundleDeployment as the API server returned it."""

    kind: ClassVar = KIND
    collection: ClassVar = COLLECTION

    @property
    def release_name(self) -> str:
        return str(self.body["spec"].get("releaseName") or self.name)

    @property
    def user(self) -> str:
        """Whom to act as, or "" for the controller itself."""
        spec = self.body["spec"]
        account = spec.get("serviceAccountName")
        return f"system:serviceaccount:{spec['installNamespace']}:{account}" if account else ""

    @property
    def is_ours(self) -> bool:
        if self.deleting and FINALIZER in self.finalizers:
            return True
        has_work = not self.deleting or not RUKPAK_FINALIZERS.isdisjoint(self.finalizers)
        return has_work and self.body["spec"]["provisionerClassName"] in CLASSES

    @property
    def foreign_finalizers(self) -> list[str]:
        return [name for name in self.finalizers if name != FINALIZER and name not in RUKPAK_FINALIZERS]

    def orphaning(self) -> "Bundle":
        """The same, as if its deletionPolicy were Orphan."""
        return Bundle({**self.body, "spec": {**self.body["spec"], "deletionPolicy": "Orphan"}})

    @cached_property
    def spec(self) -> Spec:
        return self._read_spec(Spec)
