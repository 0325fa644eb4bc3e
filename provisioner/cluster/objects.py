"""Reading the content of Secrets and ConfigMaps."""

import base64
from urllib.parse import quote

from provisioner.api.names import Object
from provisioner.cluster.client import ApiError, Cluster, garbled_answer


async def read_data(cluster: Cluster, kind: str, namespace: str, name: str) -> dict[str, bytes] | None:
    found = await cluster.get(_path(kind, namespace, name))
    return None if found is None else _data(kind, found)


async def read_data_strictly(cluster: Cluster, kind: str, namespace: str, name: str) -> dict[str, bytes] | None:
    """Only the API server's own word counts for an absence, and not the 404 of a proxy that has lost its route."""
    path = _path(kind, namespace, name)
    try:
        found = await cluster.request("GET", path)
    except ApiError as error:
        if error.code != 404:
            raise
        if str(error).endswith((f'"{name}" not found', f'"{namespace}" not found')):
            return None
        raise garbled_answer(path) from error
    if found.get("kind") != kind:
        raise garbled_answer(path)
    return _data(kind, found)


def _path(kind: str, namespace: str, name: str) -> str:
    return f"/api/v1/namespaces/{quote(namespace, safe='')}/{kind.lower()}s/{quote(name, safe='')}"


def _data(kind: str, found: Object) -> dict[str, bytes]:
    plain, encoded = ({}, found.get("data")) if kind == "Secret" else (found.get("data"), found.get("binaryData"))
    return {
        **{key: text.encode() for key, text in (plain or {}).items()},
        **{key: base64.b64decode(text or "") for key, text in (encoded or {}).items()},
    }
