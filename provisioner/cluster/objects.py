"""Reading the content of Secrets and ConfigMaps."""

import base64
from urllib.parse import quote

from provisioner.cluster.client import Cluster


async def read_data(cluster: Cluster, kind: str, namespace: str, name: str) -> dict[str, bytes] | None:
    found = await cluster.get(f"/api/v1/namespaces/{quote(namespace, safe='')}/{kind.lower()}s/{quote(name, safe='')}")
    if found is None:
        return None
    plain, encoded = ({}, found.get("data")) if kind == "Secret" else (found.get("data"), found.get("binaryData"))
    return {
        **{key: text.encode() for key, text in (plain or {}).items()},
        **{key: base64.b64decode(text or "") for key, text in (encoded or {}).items()},
    }
