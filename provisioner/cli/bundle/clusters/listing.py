"""What `cluster list` prints."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from provisioner.api.names import Object
from provisioner.api.set_names import CLUSTER, HUB_LEASE
from provisioner.cli.bundle.screen import Part, Screen
from provisioner.cli.bundle.session import Session
from provisioner.cluster.client import ApiError
from provisioner.fleet.inventory.catalogue import Catalogue
from provisioner.fleet.inventory.entry import Entry
from provisioner.fleet.inventory.roster import REACHABLE
from provisioner.fleet.rollout.view import CONNECTING

_UNKNOWN = "Unknown"
_STYLES = {REACHABLE: "green", _UNKNOWN: "dim", CONNECTING: "yellow"}
_SILENT_SECONDS = 60  # Well above the Lease's duration, since this machine's clock may differ from the hub's.


async def show(session: Session, catalogue: Catalogue, entries: Sequence[Entry]) -> None:
    rows = [_row(catalogue, entry) for entry in entries]
    if session.as_json:
        session.out.json(rows)
    elif rows:
        _table(session.out, rows)
    if not catalogue.entries:
        session.note(f"There are no clusters in {catalogue.namespace}; `kubectl bundle cluster add` adds one.")
    elif not rows:
        session.note("No cluster has these labels.")
    elif not catalogue.roster.hub:
        session.note("No hub has reported yet; run the controller with --fleet (the chart's fleet.enabled).")
    elif await _has_hub_stopped(catalogue):
        session.note("No hub is running, so these states are the last that it reported.")


def _row(catalogue: Catalogue, entry: Entry) -> Object:
    line = catalogue.line_of(entry)
    return {
        "name": entry.name,
        "state": line.state or _UNKNOWN,
        "message": line.message,
        "labels": {key: value for key, value in sorted(entry.labels.items()) if key != CLUSTER},
        "id": catalogue.id_of(entry),
        "entry": {"kind": entry.kind, "name": entry.object_name},
    }


def _table(screen: Screen, rows: Sequence[Object]) -> None:
    """The problems come below it, where no terminal clips them."""
    table: list[list[Part]] = [[(heading, "bold") for heading in ("NAME", "STATE", "ENTRY", "LABELS")]]
    problems = defaultdict(list)
    for row in rows:
        labels = ",".join(f"{key}={value}" for key, value in row["labels"].items())
        table.append([row["name"], (row["state"], _STYLES.get(row["state"], "red")), row["entry"]["kind"], labels])
        if row["message"]:
            problems[row["message"]].append(row["name"])
    screen.table(table)
    if problems:
        screen.line()
    for message, names in problems.items():
        screen.prose("", (f"{', '.join(dict.fromkeys(names))}: ", "bold"), message, hanging="  ")


async def _has_hub_stopped(catalogue: Catalogue) -> bool:
    """False where that cannot be told: the user may not read the Lease, or the hub runs without one."""
    with suppress(ApiError):
        path = f"/apis/coordination.k8s.io/v1/namespaces/{catalogue.namespace}/leases/{HUB_LEASE}"
        spec = (await catalogue.hub.request("GET", path)).get("spec", {})
        if not (spec.get("holderIdentity") and spec.get("renewTime")):
            return True
        return (datetime.now(UTC) - datetime.fromisoformat(spec["renewTime"])).total_seconds() > _SILENT_SECONDS
    return False
