"""A Secret as it travels between Helm and the API server: in protobuf, or from some builds of Helm in JSON."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass

from provisioner.helm.content import SECRET_TYPE
from provisioner.helm.gateway.overlay import overlaid
from provisioner.helm.protos.secret_pb2 import Envelope, Secret

_PROTOBUF = b"k8s\0"


@dataclass(frozen=True)
class RecordSecret:
    name: str
    resource_version: str
    packed: bytes  # The key `release`, which is empty in any other Secret.

    @classmethod
    def read(cls, body: bytes) -> "RecordSecret":
        if body.startswith(_PROTOBUF):
            secret = Secret.FromString(Envelope.FromString(body.removeprefix(_PROTOBUF)).raw)
            return cls(secret.metadata.name, secret.metadata.resource_version, secret.data.get("release", b""))
        fields = json.loads(body)
        metadata, is_record = fields["metadata"], fields.get("type") == SECRET_TYPE
        packed = base64.b64decode(fields["data"]["release"]) if is_record else b""
        return cls(metadata.get("name", ""), metadata.get("resourceVersion", ""), packed)


def labelled(body: bytes, labels: Mapping[str, str]) -> bytes:
    if not body.startswith(_PROTOBUF):
        return overlaid(body.decode(), {"metadata": {"labels": dict(labels)}}).encode()
    envelope = Envelope.FromString(body.removeprefix(_PROTOBUF))
    secret = Secret.FromString(envelope.raw)
    secret.metadata.labels.update(labels)
    envelope.raw = secret.SerializeToString()
    return _PROTOBUF + envelope.SerializeToString()
