"""Folds what many clusters say into one line for each cause."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from provisioner.api.set_status import Cause
from provisioner.fleet.rollout.standing import Standing

MOST_NAMES = 20
_GENERATED = "[bcdfghj-np-tv-xz24-9]"  # Kubernetes' alphabet for the ends of names.
# What differs between clusters while the cause does not. Other numbers, such as exit codes and versions, count.
_CIRCUMSTANCES = [
    (r"(?:; \d+ warnings?: |\. What (?:is running|runs) ).*", ""),
    (r"; (?:\d+ of \d+ old pods|no old pod) still serves?", ""),
    (r", Helm v[\w.+-]+\)", ")"),
    (r"\b(?:\d+ of \d+ pods|pod [-a-z0-9.]+): ", "pods: "),
    (r"\b\d+ of \d+\b|\b\d+/\d+ nodes", "#"),
    (r"(?<=[:,] )\d+ (?=node\(s\)|Insufficient|No preemption|Preemption)", "# "),
    (r"\b(revision|generation|restart(?:ed)?) \d+", r"\1 #"),
    (r'\b([Nn]ode) "?[-a-z0-9.]*\d[-a-z0-9.]*"?', r"\1 #"),
    (r"\b(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[IWEF]\d{4} )?\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-]\d\d:?\d\d)?", "#"),
    (r"\b\d+(?:\.\d+){3}(?:(?::|', )\d+)?|\[[0-9a-f:]*:[0-9a-f:]+\](?::\d+)?", "#"),
    (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<!sha256:)\b[0-9a-f]{64}\b", "#"),
    (rf"(?:-{_GENERATED}{{6,10}}|-\d{{8}})?-{_GENERATED}{{5}}(?![a-z0-9])|-{_GENERATED}{{8,10}}\b", "-#"),
    (r"\b(after|for|back-off) (?:\d+(?:\.\d+)?(?:h|ms|m|s))+\b", r"\1 #"),
]
_PATTERNS = [(re.compile(pattern), replacement) for pattern, replacement in _CIRCUMSTANCES]

_Key = tuple[str, str, str]


def fold(clusters: Iterable[Standing]) -> list[Cause]:
    """The widest first. A cluster's name in a message is passed over where that makes it agree with more others."""
    keyed = [(cluster, _keys(cluster)) for cluster in sorted(clusters, key=lambda cluster: cluster.name)]
    counts = Counter(key for _, keys in keyed for key in set(keys))
    groups: defaultdict[_Key, list[Standing]] = defaultdict(list)
    for cluster, keys in keyed:
        groups[max(keys, key=counts.__getitem__)].append(cluster)
    return [
        Cause(
            bundle=group[0].finding.bundle,
            count=len(group),
            clusters=tuple(cluster.name for cluster in group[:MOST_NAMES]),
            reason=group[0].finding.reason,
            message=group[0].finding.message,
        )
        for group in sorted(groups.values(), key=lambda group: -len(group))
    ]


def _keys(cluster: Standing) -> tuple[_Key, _Key]:
    finding = cluster.finding
    # A first install and an upgrade fail alike.
    reason = "UpgradeFailed" if finding.reason == "InstallFailed" else finding.reason
    plain, nameless = _gists(finding.message, cluster.name, cluster.address)
    return (finding.bundle, reason, plain), (finding.bundle, reason, nameless)


@lru_cache(maxsize=16384)
def _gists(message: str, name: str, address: str) -> tuple[str, str]:
    if address:
        message = re.sub(rf"(?<![\w.-]){re.escape(address)}(?:(?::|', )\d+)?(?:/[^\s:]*)?", "#", message)
    return _gist(message), _gist(re.sub(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", "#", message))


@lru_cache(maxsize=256)
def _gist(message: str) -> str:
    for pattern, replacement in _PATTERNS:
        message = pattern.sub(replacement, message)
    return message
