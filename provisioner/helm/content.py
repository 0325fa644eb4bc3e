"""What is inside one of Helm's release records."""

import base64
import gzip
import io
import json

from provisioner import threads
from provisioner.api import kubeyaml, manifests, packed_manifest, yaml_nodes
from provisioner.api.errors import ContentError
from provisioner.api.manifests import Document
from provisioner.api.names import Object
from provisioner.api.release import HELM_VERSION, SECRET_VALUES, Hook, Record, Revision, Versions
from provisioner.api.yaml_limits import Budget

SECRET_TYPE = "helm.sh/release.v1"
_LARGEST = 64 << 20  # A Secret of 1 MiB can inflate to 750 MiB.
_SMALL = 100_000


def unpack(packed: bytes) -> Object:
    if len(text := _inflated(packed, _LARGEST + 1)) > _LARGEST:
        raise ContentError(
            f"The release record is over the limit of {_LARGEST >> 20} MiB, uncompressed; "
            "remove large files from the chart, or split it."
        )
    fields: Object = json.loads(text)
    return fields


async def read(packed: bytes, earlier: "Content | None" = None) -> "Content":
    return await threads.compute(weight(packed), lambda: Content(packed, earlier))


def weight(packed: bytes) -> int:
    """For `threads.compute`. A short record can be slow to read, through its compression or its aliases."""
    return yaml_nodes.weight(_inflated(packed, _SMALL).decode("latin-1")) // 5  # Most of it is the chart.


def _inflated(packed: bytes, most: int) -> bytes:
    return gzip.GzipFile(fileobj=io.BytesIO(base64.b64decode(packed))).read(most)


def pack(fields: Object) -> bytes:
    return base64.b64encode(gzip.compress(json.dumps(fields).encode()))


class Content:
    documents: list[Document]
    hook_documents: list[Document]
    objects: tuple[manifests.Ref, ...]
    secrets: frozenset[str]
    _sources: list[str]  # The text of each object's document.

    def __init__(self, packed: bytes, earlier: "Content | None" = None) -> None:
        """Helm writes a record again at each step of an action, so the YAML of an `earlier` copy is reused."""
        self.packed = packed
        self._fields = unpack(packed)
        self._chart: Object = self._fields.pop("chart").get("metadata") or {}
        self._hooks: list[Object] = self._fields.get("hooks") or []
        self._texts: list[str] = [self._fields.get("manifest", ""), *(hook["manifest"] for hook in self._hooks)]
        if earlier and earlier._texts == self._texts:
            self.documents, self.hook_documents = earlier.documents, earlier.hook_documents
            self.objects, self.secrets, self._sources = earlier.objects, earlier.secrets, earlier._sources
            return
        budget = Budget()
        self.documents = manifests.split(self._texts[0], budget)
        self.hook_documents = [Document(hook["manifest"], budget, hook.get("path", "")) for hook in self._hooks]
        named = [(ref, document.text) for document in self.documents for ref in document.refs() if ref.name]
        self.objects, self._sources = tuple(ref for ref, _ in named), [text for _, text in named]
        self.secrets = frozenset(
            value for document in self.documents + self.hook_documents for value in document.secrets()
        )

    @property
    def hooks(self) -> tuple[Hook, ...]:
        return tuple(
            Hook(ref, frozenset(hook.get("events") or ()), hook.get("last_run", {}).get("phase", ""))
            for hook, document in zip(self._hooks, self.hook_documents, strict=True)
            for ref in document.refs()
        )

    @property
    def values(self) -> Object:
        """Those that the user gave, merged."""
        return self._fields.get("config") or {}

    def record(self, revision: Revision) -> Record:
        info = self._fields["info"]
        has_secret_values = revision.labels.get(SECRET_VALUES) == "true"
        packed, index = packed_manifest.pack(self._texts[0], self._sources)
        return Record(
            versions=Versions(
                self._chart.get("name", ""),
                self._chart.get("version", ""),
                self._chart.get("appVersion", ""),
                revision.labels.get(HELM_VERSION, "") if revision.made_by_us else "",
                revision.number,
            ),
            deployed_at=revision.modified,
            notes=info.get("notes", ""),
            objects=self.objects,
            secrets=self.secrets,
            guarded_values=frozenset(kubeyaml.texts(self._fields.get("config")) if has_secret_values else ()),
            hooks=self.hooks,
            packed_manifest=packed,
            server_side=self._fields.get("apply_method") == "ssa",
            is_upgrade=info.get("first_deployed") != info.get("last_deployed"),
            index=index,
        )
