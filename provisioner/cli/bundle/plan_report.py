"""`status.plan` for people."""

from provisioner.api.names import Object
from provisioner.cli.bundle.screen import Screen

_LISTS = {"delete": "red", "recreate": "red", "create": "green", "change": "yellow", "keep": ""}
_MOST = 15  # Of each list that destroys nothing.


def show(screen: Screen, plan: Object, *, in_full: bool) -> None:
    for verb, style in _LISTS.items():
        names = plan.get(verb, [])
        shown = names if in_full or style == "red" else names[:_MOST]
        for name in shown:
            screen.prose("  ", (f"{verb:<9}", style), name)
        if names != shown:
            screen.line((f"  {verb:<9}... and {len(names) - _MOST} more (--all)", "dim"))
    if omitted := plan.get("omitted"):
        screen.line((f"  ... and {omitted} more that are created, changed or kept", "dim"))
    for name in plan.get("hooks", []):
        screen.prose("  ", f"{'run hook':<9}", name)
    if not any(plan.get(verb) for verb in _LISTS):
        screen.prose("  ", "No object changes.")
    for line in plan.get("refusals", []):
        screen.prose(("  Would fail: ", "bold red"), line, hanging="    ")
    for line in plan.get("notes", []):
        screen.prose("  ", line, hanging="    ")
