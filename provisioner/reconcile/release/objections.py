"""What the API server has against one object of a revision, in plain words, and whether a retry could mend it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from provisioner.api import immutable, ownership, setback
from provisioner.api.immutable import Difference
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.api.refusal import Refusal
from provisioner.api.text import brief
from provisioner.cluster.client import ApiError
from provisioner.cluster.health import is_custom
from provisioner.reconcile.release import terminating
from provisioner.reconcile.release.comparison import Subject
from provisioner.reconcile.target import Target

CLAIMS_STAY = "existing claims keep their size and class, so resize them yourself"
_CLASH = (
    "it is valid by itself, so edit the field that the chart does not set out of the live object, "
    "or try spec.helm.serverSide: Never"
)
_LONGEST = 700
_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "generation")


@dataclass(frozen=True)
class Objection:
    ref: Ref
    text: str  # Redacted.
    is_lasting: bool = False
    is_immutable: bool = False
    differences: tuple[Difference, ...] = ()
    advice: str = ""  # If the usual way out does not fit.
    awaited: Mapping[Ref, str] = field(default_factory=dict)  # Other objects whose change may mend it, with stamps.

    @property
    def touches_claims(self) -> bool:
        return any(found.path[:2] == ("spec", "volumeClaimTemplates") for found in self.differences)


async def examine(refusal: Refusal, subject: Subject, live: Object | None, target: Target) -> Objection:
    ref, redact = subject.ref, target.redactor
    if live and subject.new and (objection := await _as_immutable(refusal, subject, live, target)):
        return objection
    if objection := await _in_a_dying_namespace(refusal, ref, target):
        return objection
    if objection := await _cannot_grow(refusal, subject, live, target):
        return objection
    # Any other refusal may pass, since defaults, webhooks, feature gates and a CRD's schema can change.
    if refusal.is_about_the_content:
        faults = (
            f"{complaint.field}: {complaint.words if ref.kind == 'Secret' else complaint.message}"
            for complaint in refusal.complaints
        )
        text = brief(redact("; ".join(faults)), _LONGEST)
        if live and subject.new and await _is_valid_alone(subject, target):
            return Objection(ref, f"{ref} clashes with the live object: {text}", not is_custom(ref), advice=_CLASH)
        return Objection(ref, f"{ref} is invalid: {text}")
    return Objection(ref, f"{ref} was refused: {brief(redact(refusal.message), _LONGEST)}")


def way_out(objection: Objection) -> str:
    ref = objection.ref
    if objection.advice or not objection.is_immutable:
        return objection.advice
    if ref.holds_data:
        return "undo that change, or move to a new one under another name, since what holds data is never recreated"
    advice = f"undo that change, or add {{kind: {ref.kind}, name: {ref.name}}} to spec.helm.recreate to replace it"
    return advice + (f" ({CLAIMS_STAY})" if objection.touches_claims else "")


async def refusal_of_new(body: Object, path: str, target: Target) -> ApiError | None:
    """What the server would say to this object if the one at `path` were not there. It changes nothing."""
    try:
        await target.cluster.request("POST", path.rpartition("/")[0], body, query={"dryRun": "All"})
    except ApiError as error:
        # The name is checked last, after validation and admission.
        return None if error.code == 409 and "already exists" in str(error) else error
    return None


async def _as_immutable(refusal: Refusal, subject: Subject, live: Object, target: Target) -> Objection | None:
    assert subject.new
    ref, redact, wanted = subject.ref, target.redactor, subject.new.wanted
    if refusal.is_by_admission:  # Its words are free, so they count only if it would let a new object pass.
        if not refusal.says_immutable or await refusal_of_new(_merged(subject, live, target), subject.path, target):
            return None
        return Objection(ref, f"{ref} cannot be changed: {brief(redact(refusal.message), _LONGEST)}", False, True)
    complaints = [complaint for complaint in refusal.complaints if refusal.code == 422]
    if not is_custom(ref):
        complaints = [complaint for complaint in complaints if complaint.says_immutable]
    elif complaints and (error := await refusal_of_new(_merged(subject, live, target), subject.path, target)):
        # A rule on `oldSelf` may say anything, and is known by its having nothing against a new object.
        complaints = [
            complaint for complaint in complaints if complaint.says_immutable and complaint.words not in str(error)
        ]
    if not complaints:
        return None
    found = {
        difference.path: difference
        for complaint in complaints
        for difference in immutable.differences(complaint, live, wanted, subject.deployed_body)
    }
    if found:
        text = immutable.describe(ref, list(found.values()), redact)
    else:
        text = f"the change to {complaints[0].field or 'it'} touches an immutable field"
    if is_custom(ref) or not found:
        text += f" (the server says: {brief(redact(complaints[0].words), _LONGEST // 2)})"
    return Objection(ref, f"{ref}: {text}", True, True, tuple(found.values()))


async def _is_valid_alone(subject: Subject, target: Target) -> bool:
    assert subject.new
    return not await refusal_of_new(target.survey.as_applied(subject.new), subject.path, target)


async def _in_a_dying_namespace(refusal: Refusal, ref: Ref, target: Target) -> Objection | None:
    if refusal.code != 403 or "because it is being terminated" not in refusal.message:
        return None
    namespace = await target.own.get(f"/api/v1/namespaces/{ref.namespace}")
    if not (namespace and "deletionTimestamp" in namespace["metadata"]):
        return None
    text = f"{ref} cannot be created, since its namespace is being deleted"
    text += await terminating.what_holds_namespace(ref.namespace, target)
    awaited = {Ref.of(namespace): setback.stamp(namespace)}
    return Objection(ref, text, True, advice="this is tried again once the namespace has gone", awaited=awaited)


async def _cannot_grow(refusal: Refusal, subject: Subject, live: Object | None, target: Target) -> Objection | None:
    """It is admission that refuses this, and it names neither the field nor the class."""
    if not (live and subject.new and refusal.code == 403 and "must support resize" in refusal.message):
        return None
    ref, name = subject.ref, live["spec"].get("storageClassName")
    old, new = (body["spec"]["resources"]["requests"]["storage"] for body in (live, subject.new.wanted))
    text = target.redactor(f"{ref}: spec.resources.requests.storage cannot grow from {old} to {new}")
    if not name:
        advice = "undo that change, or move to a new claim under another name"
        return Objection(ref, f"{text}, since it has no StorageClass", True, advice=advice)
    storage_class = await target.own.get(f"/apis/storage.k8s.io/v1/storageclasses/{name}")
    if storage_class and storage_class.get("allowVolumeExpansion"):  # Admission has yet to hear of that.
        return None
    text += f", since the StorageClass {name} {'does not allow it' if storage_class else 'does not exist'}"
    advice = "undo that change, or set allowVolumeExpansion on the class if its driver can resize volumes"
    awaited = {Ref("storage.k8s.io/v1", "StorageClass", "", name): setback.stamp(storage_class)}
    return Objection(ref, text, True, advice=advice, awaited=awaited)


def _merged(subject: Subject, live: Object, target: Target) -> Object:
    """The object as the refused write would have left it, fit to be created."""
    assert subject.new
    body = ownership.taken_over(live, target.survey.as_applied(subject.new))
    return {
        **body,
        "metadata": {key: value for key, value in body["metadata"].items() if key not in _SET_BY_THE_SERVER},
    }
