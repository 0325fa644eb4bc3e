"""One run of a subcommand: its cluster, which is connected on first use, and its output."""

import difflib
import re
import sys
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import API_VERSION, COLLECTION, KIND, Object
from provisioner.cli.bundle.bundle_name import bare as bare
from provisioner.cli.bundle.screen import Screen

if TYPE_CHECKING:
    from provisioner.cluster.client import Cluster

_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")


class Session(AsyncExitStack):
    def __init__(self, kubeconfig: str | None = None, context: str | None = None, output: str = "text") -> None:
        super().__init__()
        self.output = output
        self.as_json = output == "json"
        self.out = Screen(sys.stdout)
        self._err = Screen(sys.stderr)
        self._kubeconfig = kubeconfig
        self._context = context
        self._cluster: Cluster | None = None

    def note(self, text: str) -> None:
        """A remark beside the result, so not on standard output."""
        self._err.line((text, "yellow"))

    def error(self, text: str) -> None:
        """A failure that the command goes on after."""
        self._err.line(("Error: ", "bold red"), text)

    async def cluster(self) -> "Cluster":
        if self._cluster is None:
            from provisioner.cluster.client import Cluster

            self._cluster = await Cluster.connect(self._kubeconfig, self._context)
            self.push_async_callback(self._cluster.close)
        return self._cluster

    async def require_crd(self) -> None:
        from provisioner.cluster.discovery import Discovery

        cluster = await self.cluster()
        if not await Discovery(cluster).find(API_VERSION, KIND):
            raise ProvisionerError(
                f"The cluster at {cluster.configuration.host} has no BundleDeployment CRD; check --context, "
                "or run `provisioner manifests --crds-only | kubectl apply -f -`."
            )

    async def bundles(self) -> list[Object]:
        await self.require_crd()
        return await (await self.cluster()).items(COLLECTION)

    async def find(self, name: str) -> Object | None:
        cluster = await self.cluster()
        return await cluster.get(f"{COLLECTION}/{name}") if _NAME.fullmatch(name) else None

    async def bundle(self, name: str) -> Object:
        """The BundleDeployment, or an error with the names that may have been meant."""
        from provisioner.cluster.client import ApiError

        name = bare(name)
        if body := await self.find(name):
            return body
        try:
            names = [body["metadata"]["name"] for body in await self.bundles()]
        except ApiError:  # The right to get one does not include the right to list them.
            names = []
        near = (
            difflib.get_close_matches(name.lower(), names) or [other for other in names if name and name in other][:3]
        )
        hint = f"did you mean {' or '.join(near)}?" if near else "`kubectl bundle list` shows the names."
        raise ProvisionerError(f'There is no BundleDeployment "{name}"; {hint}')
