"""`approve`: lets the plan that a bundle has published run."""

from typing import TYPE_CHECKING

import click

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import APPROVE, Object
from provisioner.api.status import AWAITING_APPROVAL, awaiting_source
from provisioner.cli.bundle.options import command, name_argument
from provisioner.cli.bundle.verdict import judge
from provisioner.cli.bundle.writing import annotate

if TYPE_CHECKING:
    from provisioner.cli.bundle.session import Session

_PATIENCE = 120.0  # The plan of a large chart takes a while.


@command("approve")
@name_argument
@click.option("--plan", "reviewed", metavar="ID", help="The plan that you have read. Any other is refused.")
async def approve(session: "Session", name: str, reviewed: str | None) -> None:
    """Approve the plan that waits, and print it.

    Exits with 2 if there is none, if it is not the one named, or if it is out of date by the time that it would run.
    """
    from provisioner.cli.bundle import plan_report
    from provisioner.cli.bundle.waiting import until

    body = await until(session, await session.bundle(name), _has_had_its_turn, _PATIENCE)
    name, plan = body["metadata"]["name"], _plan(body)
    if not plan:
        mode = body["spec"].get("approval", "Automatic")
        why = "spec.approval is Automatic" if mode == "Automatic" else judge(body).summary.rstrip(".")
        raise ProvisionerError(f"{name} has no plan that waits for approval: {why}.")
    if reviewed is not None and reviewed.strip() != plan["id"]:
        raise ProvisionerError(_outdated(name, reviewed, plan))
    body = await annotate(session, name, APPROVE, plan["id"])
    body = await until(
        session, body, lambda now: _plan(now).get("id") != plan["id"] or _awaits_its_source(now), _PATIENCE
    )
    after = _plan(body)
    if after and after["id"] != plan["id"]:
        raise ProvisionerError(_outdated(name, plan["id"], after))
    if session.as_json:
        session.out.json({"name": name, "plan": plan})
    else:
        session.out.line(f"Approved the plan {plan['id']} of {name}:")
        plan_report.show(session.out, plan, in_full=True)
        session.out.line(f"Follow it with `kubectl bundle status {name} --watch`.")
    if _awaits_its_source(body):
        session.note("It goes ahead once its source has been fetched.")
    elif after:
        session.note(f"No controller has begun it within {_PATIENCE:.0f} s. The approval stays.")


def _plan(body: Object) -> Object:
    """Empty if none waits. One of an earlier spec does not count."""
    return dict(body["status"].get("plan", {})) if judge(body).reason == AWAITING_APPROVAL else {}


def _awaits_its_source(body: Object) -> bool:
    return bool(plan := _plan(body)) and awaiting_source(plan["id"]) in judge(body).summary


def _has_had_its_turn(body: Object) -> bool:
    """Straight after `kubectl apply`, the controller has yet to make the plan."""
    return body["spec"].get("approval", "Automatic") == "Automatic" or judge(body).reason not in (
        "Pending",
        "Unpacking",
    )


def _outdated(name: str, asked: str, plan: Object) -> str:
    return (
        f'The plan "{asked}" is not the one that waits, so nothing is carried out. {name} now has the plan '
        f"{plan['id']}; read it with `kubectl bundle status {name}`, and approve that."
    )
