"""The API server's refusal of a write, and whether another try could end otherwise."""

import json
import re
from dataclasses import dataclass

from provisioner.api.text import first_line

# Kubernetes has no reason code for this, and its validation words it in many ways.
_IMMUTABLE = re.compile(
    r"immutable|updates? to .{1,400} (?:is|are) forbidden|oldSelf|(?:may|must|can) ?not (?:be )?"
    r"(?:change|updated|modified|less than (?:previous|status))",
    re.IGNORECASE,
)
_BY_ADMISSION = re.compile(r'admission webhook "|ValidatingAdmissionPolicy \'|failed calling webhook')
_TAKEN = re.compile(r"already allocated|failed to allocate")  # A port or an address, which may become free.
_QUOTED_VALUE = re.compile(r'^(?:Forbidden: |Invalid value: (?:"(?:[^"\\]|\\.)*"|.*[}\]]|[^:]*): )')
_EXCEPTIONS = re.compile(r"(?:other than|except) (.*)")


@dataclass(frozen=True)
class Complaint:
    """About one field."""

    field: str
    message: str

    @property
    def words(self) -> str:
        """Without the value, which may be a whole struct or a secret."""
        return _QUOTED_VALUE.sub("", first_line(self.message))

    @property
    def says_immutable(self) -> bool:
        return bool(_IMMUTABLE.search(self.words))

    @property
    def exceptions(self) -> list[str]:
        """The fields below this one that the server lists as free to change."""
        listed = _EXCEPTIONS.search(self.words)
        names = re.findall(r"[\w.\[\]*]+", listed[1]) if listed else []
        return [f"{self.field}.{name.removeprefix(f'{self.field}.')}" for name in names]


@dataclass(frozen=True)
class Refusal:
    code: int
    message: str
    complaints: tuple[Complaint, ...] = ()

    @classmethod
    def read(cls, code: int, body: bytes) -> "Refusal":
        try:
            status = json.loads(body)
            causes = (status.get("details") or {}).get("causes") or []
            fields = ((str(cause.get("field") or ""), str(cause.get("message") or "")) for cause in causes)
            complaints = tuple(Complaint(field.replace("<nil>", ""), message) for field, message in fields)
            return cls(code, str(status["message"]), complaints)
        except (ValueError, LookupError, TypeError, AttributeError):
            return cls(code, f"the API server answered {code}")

    @property
    def is_by_admission(self) -> bool:
        """A webhook or a policy, which may be mended or taken away."""
        return bool(_BY_ADMISSION.search(self.message))

    @property
    def may_pass(self) -> bool:
        return self.is_by_admission or bool(_TAKEN.search(self.message))

    @property
    def says_immutable(self) -> bool:
        if self.is_by_admission:
            return self.code < 500 and bool(_IMMUTABLE.search(self.message))
        return self.code == 422 and any(complaint.says_immutable for complaint in self.complaints)

    @property
    def is_about_the_content(self) -> bool:
        """Whether validation finds fault with what was sent, and names the fields."""
        has_fault = any(complaint.field and not _TAKEN.search(complaint.message) for complaint in self.complaints)
        return self.code == 422 and has_fault and not self.is_by_admission
