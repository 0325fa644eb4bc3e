"""The BundleSet's spec as types."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

from provisioner.api import target_path as paths
from provisioner.api.model import DNS_LABEL, Model
from provisioner.api.schema import Rule, Schema
from provisioner.api.selector import Selector
from provisioner.api.set_names import SET_KIND, SETS
from provisioner.api.spec import IS_DURATION, Receiver, Seconds, Spec
from provisioner.api.stored import Stored

LAST_STAGE = "rest"  # For the clusters that match no other.
_SHARE = Schema(pattern="^([1-9]?[0-9]|100)%?$")
_MOST = 24  # Of bundles, and of stages. With more, the API server would reckon their rules too costly.
_BY_NAME = Schema(list_type="map", list_keys=["name"])


def _amount(least: int) -> Rule:
    """With a regular expression, the API server would reckon the rule too costly."""
    return Rule(
        f"type(self) == int ? self >= {least} : self.endsWith('%')",
        f"write a number from {least} up without quotes, or a share of the stage's clusters such as 25%",
    )


class Override(Model):
    cluster_selector: Annotated[Selector, Schema("The clusters that get these values.")]
    values: Annotated[Any, Schema("As a YAML string or an object. They are merged as a later `helm -f` is.")]


class ClusterValue(Model):
    target_path: Annotated[
        str,
        Schema(r"A place in the values, such as site.name. Write \. for a dot in a key.", max_length=paths.LONGEST),
        Schema(min_length=1),
    ]
    expression: Annotated[
        str, Schema("CEL over cluster.name, cluster.labels and cluster.annotations.", min_length=1, max_length=4096)
    ]


class SetBundle(Model):
    name: Annotated[
        str,
        Schema("The BundleDeployment's name in each cluster.", max_length=52),
        Schema(pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$"),
    ]
    spec: Annotated[
        Spec,
        Schema("A BundleDeployment's spec. What it names, such as Secrets and dependencies, is each cluster's own."),
        Rule(
            "!self.?suspend.orValue(false)",
            "a bundle's suspend belongs to each cluster; set it there, or set the BundleSet's spec.suspend",
        ),
    ]
    overrides: Annotated[
        tuple[Override, ...], Schema("Values for some clusters, over those of the spec. Later ones win.", max_items=256)
    ] = ()
    values_from_cluster: Annotated[
        tuple[ClusterValue, ...], Schema("Values that follow from each cluster. They win over all.", max_items=64)
    ] = ()


class Stage(Model):
    name: Annotated[str, Schema(max_length=63, pattern=DNS_LABEL)]
    cluster_selector: Annotated[Selector, Schema("The default is all that no earlier stage has.")] = Selector()
    max_concurrency: Annotated[
        int | str,
        Schema("How many clusters may have the new content without having proved it. The default is 100%."),
        _SHARE,
        _amount(1),
    ] = "100%"
    max_failures: Annotated[
        int | str, Schema("How many clusters may fail before the rollout halts. The default is 0."), _SHARE, _amount(0)
    ] = 0
    min_success_time: Annotated[
        Seconds,
        Schema("How long a cluster must be ready without a break before it counts. The default is 0s."),
        Rule(IS_DURATION, "write a duration with its unit, such as 30s or 2m"),
    ] = 0.0
    approval: Annotated[
        Literal["Automatic", "Manual"],
        Schema("With Manual, each rollout waits before this stage for `kubectl bundle set approve`."),
    ] = "Automatic"

    def concurrency(self, clusters: int) -> int:
        return max(1, _of(self.max_concurrency, clusters))

    def tolerance(self, clusters: int) -> int:
        return _of(self.max_failures, clusters)


def _of(amount: int | str, clusters: int) -> int:
    return amount if isinstance(amount, int) else math.floor(int(amount.removesuffix("%")) * clusters / 100)


class RolloutSpec(Model):
    stages: Annotated[
        tuple[Stage, ...],
        Schema("A cluster is in the first that it matches. The others form a last stage.", max_items=_MOST),
        _BY_NAME,
    ] = ()
    on_unreachable: Annotated[
        Literal["Wait", "Skip"],
        Schema("Whether later stages Wait (the default) for a cluster that cannot be reached, or Skip it for now."),
    ] = "Wait"

    @cached_property
    def all_stages(self) -> tuple[Stage, ...]:
        """With the last one, whose name gives way to the user's."""
        name = LAST_STAGE
        while any(stage.name == name for stage in self.stages):
            name = f"the-{name}"
        return (*self.stages, Stage(name=name))


class SetSpec(Model):
    cluster_selector: Annotated[Selector, Schema("The clusters of the inventory that get the bundles. {} means all.")]
    bundles: Annotated[
        tuple[SetBundle, ...],
        Schema("They are removed in reverse order.", min_items=1, max_items=_MOST),
        _BY_NAME,
    ]
    rollout: Annotated[RolloutSpec, Schema("The order in which new content reaches the clusters.")] = RolloutSpec()
    on_unmatched: Annotated[
        Literal["Keep", "Uninstall"],
        Schema("For a cluster that no longer matches. Keep (the default) leaves its bundles, and lists it."),
    ] = "Keep"
    deletion_policy: Annotated[
        Literal["Delete", "Orphan"],
        Schema("When the set or one of its bundles is removed, Delete (the default) uninstalls, and Orphan does not."),
    ] = "Delete"
    suspend: Annotated[bool, Schema("Change no cluster. The status stays current, and deletion still works.")] = False
    notify: Annotated[
        tuple[Receiver, ...], Schema("Whom to tell when the set fails, and when it recovers.", max_items=8)
    ] = ()


@dataclass(frozen=True)
class BundleSet(Stored):
    kind: ClassVar = SET_KIND
    collection: ClassVar = SETS

    @cached_property
    def spec(self) -> SetSpec:
        return self._read_spec(SetSpec)
