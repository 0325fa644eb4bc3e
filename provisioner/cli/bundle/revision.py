"""What a bundle's status amounts to for someone who waits for given content. No I/O."""

import re

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import REFRESH, Object
from provisioner.api.resolved_source import VERIFY_FIELD, revision_of
from provisioner.api.status import UNPACKED
from provisioner.cli.bundle.verdict import Phase, Verdict, conditions_of, judge

AWAITED = "RevisionAwaited"  # The reason while the source has something else.
PASSED = "RevisionPassed"  # The reason once it has moved on from that content.

_HASH = re.compile(r"(?:.*@)?(?:sha256:)?([0-9a-f]{7,64})", re.IGNORECASE)
_VERSION = re.compile(r"v?\d+(?:\.\d+){0,2}(?:[-+][-+.\w]+)?")


def require_possible(body: Object, wanted: str) -> None:
    """A branch's name, or a tag on a followed branch, would only ever run into the timeout."""
    branch = _member(body).get("ref", {}).get("branch") if body["spec"]["source"]["type"] == "git" else None
    if branch and not (_HASH.fullmatch(wanted) or _VERSION.fullmatch(wanted)):
        raise ProvisionerError(
            f'--revision: {body["metadata"]["name"]} follows the branch {branch}, and "{wanted}" is neither 7 or more '
            "digits of a commit nor a chart's version; give the commit, as `git rev-parse` prints it."
        )


def digits_of(wanted: str) -> str:
    """Empty unless it may be a hash."""
    found = _HASH.fullmatch(wanted)
    return found[1].lower() if found else ""


def is_looking(body: Object) -> bool:
    """Whether the controller has yet to finish a look at the source that someone has asked for."""
    request = body["metadata"].get("annotations", {}).get(REFRESH)
    return bool(request) and request != body.get("status", {}).get("lastRefresh")


def is_movable(body: Object, wanted: str) -> bool:
    """Whether it names content that the source could have replaced under the same name."""
    return not _is_hash_of(wanted, revision_of(body.get("status", {}).get("resolvedSource", {})))


def judge_revision(body: Object, wanted: str) -> Verdict:
    verdict, status = judge(body), body.get("status", {})
    if verdict.phase is Phase.HELD or (status.get("hold") and verdict.phase is Phase.FAILED):
        return Verdict(Phase.FAILED, verdict.reason, verdict.message)
    if verdict.phase in (Phase.SUSPENDED, Phase.DELETING) or verdict.reason == "Pending" or status.get("hold"):
        return verdict
    unpacked = conditions_of(body).get(UNPACKED)
    if not unpacked or unpacked.generation != body["metadata"]["generation"] or unpacked.status is None:
        return verdict if verdict.phase is not Phase.READY else _awaited(f"Waiting for {wanted}")
    if is_looking(body) and is_movable(body, wanted):
        return _awaited(f"Waiting for the controller to look for {wanted} in the source")
    is_refused = _is_no_longer_verified(status, unpacked.message) and _is_in_the_source(body, wanted)
    if not unpacked.status and (is_refused or not (verdict.phase is Phase.READY and _is_in_the_source(body, wanted))):
        if is_refused or _is_named_by_the_spec(body, wanted) or _is_same(wanted, status.get("unusableSource", "")):
            return Verdict(Phase.FAILED, unpacked.reason, unpacked.message)
        if is_movable(body, wanted):
            return _awaited(f"Waiting for {wanted}, but the source cannot be fetched: {unpacked.message}")
    return _of_content(body, verdict) if _is_in_the_source(body, wanted) else _of_other_content(body, verdict, wanted)


def _of_content(body: Object, verdict: Verdict) -> Verdict:
    """For a source that has the wanted content. The conditions may still speak of what it had before."""
    status = body["status"]
    is_attempted = status.get("attempted", {}).get("sourceDigest") == status["resolvedSource"].get("digest")
    is_of_any_content = verdict.phase is Phase.PROGRESSING or verdict.reason in ("DependencyCycle", "ReconcileFailed")
    if is_attempted or is_of_any_content:
        return verdict
    return Verdict(Phase.PROGRESSING, "Progressing", f"The controller has fetched {_current(body)}")


def _of_other_content(body: Object, verdict: Verdict, wanted: str) -> Verdict:
    status, current = body["status"], _current(body)
    passed = next((old for old in status.get("earlierSources", []) if _is_same(wanted, old["revision"])), None)
    ref = _member(body).get("ref")
    branch = ref.get("branch") if isinstance(ref, dict) else None
    source = f"The branch {branch}" if branch else "The source"
    if passed and passed.get("generation") == body["metadata"]["generation"]:
        if passed.get("digest") == status["resolvedSource"].get("digest"):  # Nothing since has changed its files.
            return _of_content(body, verdict)
        message = f"{source} has already moved past {wanted}, to {current}"
        return Verdict(Phase.FAILED, PASSED, message)
    if verdict.reason == "DependencyCycle":
        return verdict
    if not branch:
        return _awaited(f"Waiting for {wanted}; spec.source gives {current}")
    if not _HASH.fullmatch(wanted):
        return _awaited(f"Waiting for the chart version {wanted} (for a tag, give its commit); {branch} has {current}")
    return _awaited(f"{source} is at {current}; it has not got to {wanted} yet, or has already moved past it")


def _is_no_longer_verified(status: Object, message: str) -> bool:
    """Whether it is the keys, or the content that was fetched last, that do not pass."""
    fetched = revision_of(status.get("resolvedSource", {}))
    return message.startswith(VERIFY_FIELD) and status.get("unusableSource", "") in ("", fetched)


def _is_in_the_source(body: Object, wanted: str) -> bool:
    status = body["status"]
    resolved = status.get("resolvedSource", {})
    return bool(resolved) and (
        _is_same(wanted, revision_of(resolved))
        or _is_hash_of(wanted, resolved.get("digest", ""))
        or _is_named_by_the_spec(body, wanted)
        or wanted == _chart_version(status)
    )


def _is_named_by_the_spec(body: Object, wanted: str) -> bool:
    member = _member(body)
    match body["spec"]["source"]["type"]:
        case "git":
            ref = member["ref"]
            commit = ref.get("commit", "").lower()
            is_fetched = conditions_of(body)[UNPACKED].status  # Then all of its digits are known.
            is_its_commit = _is_hash_of(wanted, commit) or (not is_fetched and _is_hash_of(commit, wanted.lower()))
            return is_its_commit or wanted.removeprefix("refs/tags/") == ref.get("tag")
        case "image":
            name, _, digest = member["ref"].partition("@")
            tag = name.rpartition("/")[2].partition(":")[2]
            return wanted in (tag, member["ref"]) or _is_hash_of(wanted, digest)
        case "helm":  # Anything less than three numbers is a range.
            return wanted.count(".") >= 2 and bool(_VERSION.fullmatch(wanted)) and wanted == member.get("version")
    return False


def _is_same(wanted: str, revision: str) -> bool:
    if _HASH.fullmatch(revision):
        return _is_hash_of(wanted, revision)
    return bool(revision) and wanted.removeprefix("v").replace("_", "+") == revision.removeprefix("v")


def _is_hash_of(wanted: str, whole: str) -> bool:
    digits = digits_of(wanted)
    return bool(digits) and whole.removeprefix("sha256:").startswith(digits)


def _chart_version(status: Object) -> str:
    """Of the files that the source has now."""
    attempted = status.get("attempted", {})
    is_current = attempted.get("sourceDigest") == status.get("resolvedSource", {}).get("digest")
    return str(attempted.get("chartVersion", "")) if is_current else ""


def _current(body: Object) -> str:
    status = body["status"]
    resolved = status.get("resolvedSource", {})
    kind, revision, version = resolved.get("type"), revision_of(resolved), _chart_version(status)
    if kind == "helm":
        return f"version {revision}"
    digits = (revision or resolved.get("digest", "")).removeprefix("sha256:")[:12]
    noun = {"git": "commit", "image": "the image"}.get(kind, "the files")
    return f"{noun} {digits}" + (f" (chart version {version})" if version else "")


def _member(body: Object) -> Object:
    source = body["spec"]["source"]
    member = source.get(source["type"])
    return member if isinstance(member, dict) else {}


def _awaited(message: str) -> Verdict:
    return Verdict(Phase.PROGRESSING, AWAITED, message)
