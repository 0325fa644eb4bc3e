"""Puts a sandbox's members into the inventory of its hub."""

import asyncio
from collections.abc import Mapping
from pathlib import Path

from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.fleet.inventory import enrolment
from provisioner.fleet.inventory.catalogue import Catalogue
from provisioner.fleet.inventory.roster import REACHABLE


def enrol(hub: Path, members: Mapping[str, Path]) -> None:
    """Each cluster is given by its kubeconfig."""

    async def add_all() -> None:
        async with enrolment.as_admin(str(hub)) as admin:
            catalogue = await Catalogue.read(admin.cluster, SYSTEM_NAMESPACE)
            for name, kubeconfig in members.items():
                async with enrolment.as_admin(str(kubeconfig)) as member:
                    await enrolment.add(catalogue, name, member, {})

    asyncio.run(add_all())


def are_reached(hub: Path) -> bool:
    async def ask() -> bool:
        async with enrolment.as_admin(str(hub)) as admin:
            catalogue = await Catalogue.read(admin.cluster, SYSTEM_NAMESPACE)
        return all(catalogue.line_of(entry).state == REACHABLE for entry in catalogue.entries)

    return asyncio.run(ask())
