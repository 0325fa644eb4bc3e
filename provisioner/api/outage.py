"""Reads from an error which webhook, API or kind the cluster is missing."""

import re
from dataclasses import dataclass

from provisioner.api.manifests import Ref
from provisioner.api.text import brief, first_line

_VERSION = r"[a-z0-9-]+(?:\.[a-z0-9-]+)+/[a-z0-9]+"
_WEBHOOK = re.compile(r'failed calling webhook \\?"(?P<name>[\w.-]+)\\?": (?P<rest>.*)')
_CONVERSION = re.compile(rf"conversion webhook for (?P<version>{_VERSION}), Kind=(?P<kind>\w+) failed: (?P<rest>.*)")
_API = re.compile(
    rf"({_VERSION}): (?:stale GroupVersion discovery|the server is currently unable)"
    rf"|the API ({_VERSION}) (?:is unavailable|did not answer)"
)
_KIND = re.compile(rf'no matches for kind "(?P<kind>\w+)" in version "(?P<version>{_VERSION})"')
_SERVICE = re.compile(r"https://(?P<name>[a-z0-9-]+)\.(?P<namespace>[a-z0-9-]+)\.svc[:/]")
_REQUEST = re.compile(r'^(?:failed to call webhook: )?(?:Post \\?"[^"]*": )?')
_NEXT_ERROR = re.compile(r" && | (?:server-side apply failed|failed to create resource|cannot patch)\b")
_QUOTATION = re.compile(r"(comes from the bundle \S+), which is not ready: .*")
_LONGEST_QUOTATION = 500


@dataclass(frozen=True)
class Outage:
    webhook: str = ""
    api_version: str = ""
    kind: str = ""  # If the cluster does not serve it.
    converted_kind: str = ""
    service: Ref | None = None
    symptom: str = ""

    @classmethod
    def named_in(cls, error: str) -> "Outage | None":
        error = first_line(error).partition("its log says:")[0]
        if match := _WEBHOOK.search(error):
            return cls(webhook=match["name"], service=_service(match["rest"]), symptom=_symptom(match["rest"]))
        if match := _CONVERSION.search(error):
            rest = match["rest"]
            return cls("", match["version"], "", match["kind"], _service(rest), _symptom(rest))
        if match := _API.search(error):
            return cls(api_version=match[1] or match[2])
        if match := _KIND.search(error):
            return cls(api_version=match["version"], kind=match["kind"])
        return None

    @property
    def name(self) -> str:
        if self.converted_kind:
            return f"The conversion webhook of {self.converted_kind}"
        return f"The webhook {self.webhook}" if self.webhook else f"The API {self.api_version}"

    @property
    def subject(self) -> str:
        if self.kind:
            return f"The cluster does not serve the kind {self.kind} of {self.api_version}"
        details = ": ".join(map(str, filter(None, [self.service, self.symptom])))
        return f"{self.name} is down" + (f" ({details})" if details else "")

    @property
    def advice(self) -> str:
        if self.kind:
            return "check that it installs this version of the CRD"
        return "check the pods behind that Service" if self.service else "check the server that it calls"

    def may_be_defined_by(self, definition: str) -> bool:
        """A CRD's name has the kind's plural, such as `policies` for `Policy`."""
        plural, _, group = definition.partition(".")
        kind = self.kind.lower()
        return group == self.api_version.partition("/")[0] and plural in (
            kind,
            f"{kind}s",
            f"{kind}es",
            f"{kind[:-1]}ies",
        )


def quoted(message: str) -> str:
    """Another bundle's message, without what that one quotes in turn. Two bundles may wait for each other."""
    return brief(_QUOTATION.sub(r"\1", first_line(message)), _LONGEST_QUOTATION)


def _service(text: str) -> Ref | None:
    match = _SERVICE.search(_NEXT_ERROR.split(text)[0])
    return Ref("v1", "Service", match["namespace"], match["name"]) if match else None


def _symptom(text: str) -> str:
    return brief(_REQUEST.sub("", _NEXT_ERROR.split(text)[0]), 200)
