"""`graph`: the order that `dependsOn` gives."""

from typing import TYPE_CHECKING

from provisioner.api.order import Graph, Node
from provisioner.cli.bundle.options import command
from provisioner.cli.bundle.verdict import Phase, Verdict, judge

if TYPE_CHECKING:
    from provisioner.cli.bundle.screen import Screen
    from provisioner.cli.bundle.session import Session

_FILLS = {"green": "#c8e6c9", "red": "#ffcdd2", "yellow": "#fff9c4"}


@command("graph", "mermaid")
async def graph(session: "Session") -> None:
    """Draw the order of installation, with each bundle's state. Removal goes the other way."""
    bodies = await session.bundles()
    order = Graph(map(Node.of, bodies))
    verdicts = {body["metadata"]["name"]: judge(body) for body in bodies}
    names = sorted({*verdicts, *(dependency for name in verdicts for dependency in order.dependencies(name))})
    states = {name: verdicts.get(name) for name in names}
    if session.as_json:
        session.out.json(
            [
                {
                    "name": name,
                    "dependsOn": order.dependencies(name),
                    "state": _word(verdict),
                    "message": verdict.summary if verdict else "",
                }
                for name, verdict in states.items()
            ]
        )
    elif session.output == "mermaid":
        _mermaid(session.out, order, states)
    elif states:
        _tree(session.out, order, states)
    else:
        session.note("There are no BundleDeployments.")


def _word(verdict: Verdict | None) -> str:
    return verdict.phase.value if verdict else "Missing"


def _style(verdict: Verdict | None) -> str:
    return verdict.phase.style if verdict else "red"


def _tree(out: "Screen", order: Graph, states: dict[str, Verdict | None]) -> None:
    drawn: set[str] = set()
    # A cycle has no root, so its members come after the roots.
    for root in sorted(states, key=lambda name: (bool(order.dependencies(name)), not order.cycle(name))):
        pending = [] if root in drawn else [(root, "", "")]
        while pending:
            name, branch, indent = pending.pop()
            verdict, again = states[name], name in drawn
            said = f": {verdict.summary}" if verdict and verdict.phase is not Phase.READY else ""
            out.line(branch, (name, "bold"), "  ", (_word(verdict), _style(verdict)), " (see above)" if again else said)
            drawn.add(name)
            for number, dependent in enumerate([] if again else reversed(order.dependents(name))):
                pending.append(
                    (dependent, indent + ("├─ " if number else "└─ "), indent + ("│  " if number else "   "))
                )


def _mermaid(out: "Screen", order: Graph, states: dict[str, Verdict | None]) -> None:
    ids = {name: f"b{number}" for number, name in enumerate(states)}  # A name may be a keyword, such as `end`.
    out.line("flowchart TD")
    for name, verdict in states.items():
        out.line(f'  {ids[name]}["{name}<br/>{_word(verdict)}"]:::{_style(verdict)}')
    for name in states:
        for dependent in order.dependents(name):
            out.line(f"  {ids[name]} --> {ids[dependent]}")
    for style, fill in _FILLS.items():
        out.line(f"  classDef {style} fill:{fill},color:#000")
