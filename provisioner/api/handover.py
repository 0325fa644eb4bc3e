"""Sharing the nodes between an old DaemonSet and its successor, by a label on each node.

Without the label a node is the old one's, with MOVING nobody's, and with MOVED the successor's. What a DaemonSet had
before is kept in an annotation on it, so either can be put back from itself alone.
"""

import copy
import json
import re

from provisioner.api.names import GROUP, Object

ANNOTATION = f"{GROUP}/handover"
MOVING, MOVED = "moving", "moved"
FROZEN = {"type": "OnDelete"}  # A change of the template then restarts no pod.
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def node_label(old_uid: str) -> str:
    return f"handover.{GROUP}/{old_uid}"


def old_uid(body: Object) -> str:
    """The UID in the node label that confines this DaemonSet, or ""."""
    found = re.search(re.escape(node_label("")) + "([-0-9a-f]+)", json.dumps(body["spec"]["template"]))
    return found[1] if found else ""


def is_confined(body: Object) -> bool:
    return ANNOTATION in (body["metadata"].get("annotations") or {})


def confine_old(body: Object, label: str) -> Object:
    confined = _confine(body, {"key": label, "operator": "DoesNotExist"})
    confined["spec"]["updateStrategy"] = FROZEN
    return confined


def confine_successor(body: Object, label: str) -> Object:
    return _confine(body, {"key": label, "operator": "In", "values": [MOVED]})


def confinement(successor: Object, label: str) -> Object:
    """Only the fields that `confine_successor` sets, so that they can be added to a patch as well."""
    confined = confine_successor(successor, label)
    required = confined["spec"]["template"]["spec"]["affinity"]["nodeAffinity"][_REQUIRED]
    return {
        "metadata": {"annotations": {ANNOTATION: confined["metadata"]["annotations"][ANNOTATION]}},
        "spec": {"template": {"spec": {"affinity": {"nodeAffinity": {_REQUIRED: required}}}}},
    }


def released(body: Object, *, frozen: bool = False) -> Object:
    """As it was before. `frozen` is the half-way step, in which its pods can be marked as current."""
    if not is_confined(body):
        return body
    body = copy.deepcopy(body)
    annotations = body["metadata"]["annotations"]
    saved = json.loads(annotations[ANNOTATION] if frozen else annotations.pop(ANNOTATION))
    for holder, key in ((body["spec"]["template"]["spec"], "affinity"), (body["spec"], "updateStrategy")):
        holder.pop(key, None)
        holder.update({key: saved[key]} if saved[key] is not None else {})
    if frozen:
        body["spec"]["updateStrategy"] = FROZEN
    if not annotations:
        del body["metadata"]["annotations"]
    return body


def _confine(body: Object, requirement: Object) -> Object:
    body = copy.deepcopy(body)
    pod = body["spec"]["template"]["spec"]
    saved = json.dumps({"affinity": pod.get("affinity"), "updateStrategy": body["spec"].get("updateStrategy")})
    body["metadata"]["annotations"] = (body["metadata"].get("annotations") or {}) | {ANNOTATION: saved}
    selector = pod
    for key in ("affinity", "nodeAffinity", _REQUIRED):
        selector[key] = selector.get(key) or {}
        selector = selector[key]
    terms = selector.get("nodeSelectorTerms") or [{}]
    selector["nodeSelectorTerms"] = [
        term | {"matchExpressions": [*(term.get("matchExpressions") or []), requirement]} for term in terms
    ]
    return body
