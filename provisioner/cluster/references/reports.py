"""What the status of a Service or an autoscaler says, and whether a policy binding has its parameters."""

import re
from collections.abc import AsyncIterator

from provisioner.api.manifests import Ref
from provisioner.api.text import epoch, one_line
from provisioner.cluster.health import condition, words
from provisioner.cluster.references import fields, kinds
from provisioner.cluster.references.concern import MOMENT, OPERATORS_TIME, Concern
from provisioner.cluster.references.kinds import Kind
from provisioner.cluster.references.look import Look
from provisioner.cluster.references.names import NameCheck
from provisioner.cluster.references.table import Names

CLOUDS_TIME = 300.0
METRICS_TIME = 300.0  # A new pod has no metrics until it is ready and has been measured twice.
_NO_METRICS_YET = re.compile(r"did not receive metrics|no metrics returned|no pods returned|might be unready")
_AUTOSCALERS_ROUND = 20.0  # It looks again every 15 s.


async def load_balancer(look: Look) -> AsyncIterator[Concern]:
    body, spec = look.body, look.body["spec"]
    if spec.get("type") != "LoadBalancer" or spec.get("externalIPs") or fields.first(body, "status.loadBalancer.*"):
        return
    metadata = body["metadata"]
    entries = [entry for entry in metadata.get("managedFields") or () if "time" in entry]
    asked = [entry["time"] for entry in entries if fields.first(entry, "fieldsV1.f:spec")]
    since, claim = epoch(max([metadata["creationTimestamp"], *asked])), "the LoadBalancer has no address"
    if metadata.get("finalizers"):  # A controller that takes a Service on adds one at once.
        yield Concern(claim, "; its controller has not given it one, so see its Events", since + CLOUDS_TIME)
        return
    whose = f"the class {spec['loadBalancerClass']}" if spec.get("loadBalancerClass") else "load balancers"
    detail = f"; no controller for {whose} has taken it on, so install one, or choose another spec.type"
    may_come = await look.contents.may_write("services/status")
    yield Concern(claim, detail, since + MOMENT, OPERATORS_TIME if may_come else 0)


async def autoscaler(look: Look) -> AsyncIterator[Concern]:
    look.grounds.on_status = True
    for kind, claim in (("AbleToScale", "it cannot scale"), ("ScalingActive", "it cannot work out a size")):
        found = condition(look.body.get("status") or {}, kind)
        if found.get("status") != "False" or found.get("reason") in ("ScalingDisabled", "FailedUpdateScale"):
            continue
        text = one_line(words(found))
        if found.get("reason") == "FailedGetScale" and re.search("not found|no matches for kind", text):
            return  # The table says it better, and knows sooner when the target is there.
        since = epoch(found.get("lastTransitionTime") or look.body["metadata"]["creationTimestamp"])
        if _NO_METRICS_YET.search(text):
            yield Concern(claim, f": {text}", since + METRICS_TIME, _AUTOSCALERS_ROUND, keeps_wording=True)
        else:
            serves_metrics = any(named.kind == "APIService" for named in look.contents.objects)
            yield Concern(claim, f": {text}", 0, OPERATORS_TIME if serves_metrics else 0, keeps_wording=True)
        return


async def parameters(look: Look) -> AsyncIterator[Concern]:
    """The binding has their name, and its policy has their kind."""
    for name in fields.find(look.body, "spec.paramRef.name"):
        policies = await look.served(Kind(kinds.ADMISSION, look.ref.kind.removesuffix("Binding")))
        policy = await look.get(policies, Ref(policies.api_version, policies.kind, "", look.body["spec"]["policyName"]))
        if (kind := policy and policy["spec"].get("paramKind")) and name.holder.get(
            "parameterNotFoundAction"
        ) != "Allow":
            row = Names(name.path, Kind(kind["apiVersion"].rpartition("/")[0], kind["kind"]))
            async for concern in NameCheck(look).concerns(row, name):
                yield concern
