"""The hub's account in a member: a ServiceAccount, its token and its rights."""

import asyncio
import base64
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import COLLECTION, GROUP, Object
from provisioner.api.set_names import HUB
from provisioner.cluster.client import APPLY_PATCH, METADATA, ApiError, Cluster

_NAMESPACE = "kube-system"  # Every cluster has it, and it outlasts a removal of the controller.
_RBAC = "rbac.authorization.k8s.io"
_TOKEN_WITHIN = 30.0
_RULES = [
    {
        "apiGroups": [GROUP],
        "resources": [COLLECTION.rpartition("/")[2]],
        "verbs": ["get", "list", "watch", "create", "patch", "delete"],
    },
    {"apiGroups": [""], "resources": ["namespaces"], "resourceNames": [_NAMESPACE], "verbs": ["get"]},
]


@dataclass(frozen=True)
class Account:
    hub_id: str

    @property
    def name(self) -> str:
        """Of all four objects. It is stored in members, and so can never change."""
        return f"bundle-provisioner-hub-{self.hub_id[:8]}"

    @property
    def user(self) -> str:
        return f"system:serviceaccount:{_NAMESPACE}:{self.name}"

    @property
    def revoking_command(self) -> str:
        return f"kubectl -n {_NAMESPACE} delete serviceaccount,clusterrole,clusterrolebinding {self.name}"

    @asynccontextmanager
    async def granted(self, member: Cluster) -> AsyncIterator[tuple[str, bytes]]:
        """Yield the token and the cluster's own CA. If the block fails, what was new is taken away again."""
        made = []
        try:
            for path, body in self._objects().items():
                if not await member.get(path, accept=METADATA):
                    made.append(path)
                query = {"fieldManager": "kubectl-bundle", "force": "true"}
                await member.request("PATCH", path, body, query=query, content_type=APPLY_PATCH, accept=METADATA)
            yield await self._token(member)
        except BaseException:
            for path in reversed(made):
                with suppress(ProvisionerError):
                    await _delete(member, path)
            raise

    async def revoke(self, member: Cluster) -> bool:
        """Return whether there was anything to revoke."""
        deleted = [await _delete(member, path) for path in reversed(self._objects())]
        return any(deleted)

    def _path(self, plural: str) -> str:
        return f"/api/v1/namespaces/{_NAMESPACE}/{plural}/{self.name}"

    async def _token(self, member: Cluster) -> tuple[str, bytes]:
        with suppress(TimeoutError):
            async with asyncio.timeout(_TOKEN_WITHIN):
                while True:
                    data = (await member.get(self._path("secrets")) or {}).get("data") or {}
                    if data.get("token"):
                        return base64.b64decode(data["token"]).decode(), base64.b64decode(data.get("ca.crt", ""))
                    await asyncio.sleep(0.1)
        raise ProvisionerError(
            f"The member put no token into the Secret {_NAMESPACE}/{self.name} within {_TOKEN_WITHIN:g}s; "
            "check that its kube-controller-manager runs."
        )

    def _objects(self) -> dict[str, Object]:
        def head(version: str, kind: str, annotations: Object | None = None) -> Object:
            metadata = {"name": self.name, "annotations": {HUB: self.hub_id, **(annotations or {})}}
            return {"apiVersion": version, "kind": kind, "metadata": metadata}

        binding = {
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": self.name},
            "subjects": [{"kind": "ServiceAccount", "namespace": _NAMESPACE, "name": self.name}],
        }
        secret = head("v1", "Secret", {"kubernetes.io/service-account.name": self.name})
        return {
            self._path("serviceaccounts"): head("v1", "ServiceAccount") | {"automountServiceAccountToken": False},
            f"/apis/{_RBAC}/v1/clusterroles/{self.name}": head(f"{_RBAC}/v1", "ClusterRole") | {"rules": _RULES},
            f"/apis/{_RBAC}/v1/clusterrolebindings/{self.name}": head(f"{_RBAC}/v1", "ClusterRoleBinding") | binding,
            self._path("secrets"): secret | {"type": "kubernetes.io/service-account-token"},
        }


async def _delete(member: Cluster, path: str) -> bool:
    try:
        await member.request("DELETE", path)
    except ApiError as error:
        if error.code != 404:
            raise
        return False
    return True
