"""`status`: waits if asked to, then prints report.py's report."""

from typing import TYPE_CHECKING

import click

from provisioner.api.names import Object
from provisioner.api.text import some_of
from provisioner.cli.bundle.options import command, names_argument
from provisioner.cli.bundle.verdict import Phase, Verdict

if TYPE_CHECKING:
    from provisioner.cli.bundle.selection import Bundles, Selection
    from provisioner.cli.bundle.session import Session

POLL_SECONDS = 0.5  # Unlike a watch, a poll needs only the right to get, and nothing to resume after an outage.
DEFAULT_TIMEOUT = 600.0
_MOST_REPORTS = 3


def duration(text: str) -> float:
    from provisioner.api.spec import parse_duration

    return 0.0 if text == "0" else parse_duration(text)


through_failures_option = click.option(
    "--through-failures", is_flag=True, help="Keep waiting after a failure. Implies --watch."
)
timeout_option = click.option(
    "--timeout",
    type=duration,
    metavar="DURATION",
    help="How long to wait: 10m unless set, 0 for ever. Implies --watch.",
)


def _not_blank(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    if text is not None and not text.strip():  # It would otherwise mean every bundle, or any content.
        raise click.BadParameter("it is empty; is a variable not set?")
    return text and text.strip()


@command("status")
@names_argument
@click.option("-l", "--selector", metavar="SELECTOR", callback=_not_blank, help="The bundles with these labels.")
@click.option(
    "--revision",
    metavar="COMMIT_OR_VERSION",
    callback=_not_blank,
    help="Wait for this commit, tag, chart version or image digest. Implies --watch.",
)
@click.option("-w", "--watch", is_flag=True, help="Show changes until the bundle is ready or has failed.")
@through_failures_option
@timeout_option
@click.option("-a", "--all", "in_full", is_flag=True, help="Fold no list, and cut no log and no notes.")
async def status(
    session: "Session",
    name: str | tuple[str, ...],
    watch: bool,
    through_failures: bool,
    timeout: float | None,
    in_full: bool = False,
    selector: str | None = None,
    revision: str | None = None,
) -> int:
    """Show the state, its cause and the next step, the warnings, the objects and the notes.

    Exits with 0 if the current spec of every bundle is ready, 1 if one has failed, 2 on an error of this command, and 3
    if one is still in progress, suspended or held by a rollback.
    """
    from provisioner.cli.bundle.selection import Selection

    names = (name,) if isinstance(name, str) else name
    if bool(names) == bool(selector):
        raise click.UsageError("Give names or --selector, not both." if names else "Missing argument 'NAME'.")
    selection, is_one = Selection(session, names, selector, revision), len(names) == 1
    bundles = await selection.read()
    if watch or through_failures or revision or timeout is not None:
        bundles = await _wait(selection, bundles, through_failures, DEFAULT_TIMEOUT if timeout is None else timeout)
    judged = [(body, selection.judge(body)) for body in bundles.values()]
    if session.as_json:
        reports = [await _as_json(session, body, verdict) for body, verdict in judged]
        session.out.json(reports[0] if is_one else reports)
    elif is_one:
        await _show(session, *judged[0], in_full)
    else:
        await _show_several(session, judged, in_full)
    codes = {verdict.phase.exit_code for _, verdict in judged}
    return Phase.FAILED.exit_code if Phase.FAILED.exit_code in codes else max(codes)


async def _wait(selection: "Selection", bundles: "Bundles", through_failures: bool, timeout: float) -> "Bundles":
    from provisioner.api.spec import format_duration
    from provisioner.cli.bundle import waiting

    session = selection.session
    changes = waiting.Changes(session, with_names=len(selection.names) != 1)

    def is_over(bundles: "Bundles") -> bool:
        verdicts = {name: selection.judge(body) for name, body in bundles.items()}
        phases = {verdict.phase for verdict in verdicts.values()}
        if phases == {Phase.READY}:
            return True
        if not through_failures and (Phase.FAILED in phases or phases <= {Phase.READY, Phase.HELD}):
            return True
        for name, verdict in verdicts.items():
            changes.show(name, verdict)
        return False

    every = POLL_SECONDS * min(10, 1 + len(bundles) // 10)
    bundles, is_late = await waiting.poll(session, bundles, selection.read_again, is_over, timeout, every=every)
    if is_late:
        late = [name for name, body in bundles.items() if selection.judge(body).phase is not Phase.READY]
        verb, content = "is" if len(late) == 1 else "are", f" at {selection.wanted}" if selection.wanted else ""
        session.note(f"{some_of(late)} {verb} not ready{content} after {format_duration(timeout)} (--timeout).")
    changes.end()
    return bundles


async def _as_json(session: "Session", body: Object, verdict: Verdict) -> Object:
    from provisioner.cli.bundle import report, tree

    return report.as_json(body, await tree.examine(await session.cluster(), body), verdict)


async def _show(session: "Session", body: Object, verdict: Verdict, in_full: bool) -> None:
    from provisioner.cli.bundle import report, tree

    report.show(session.out, body, await tree.examine(await session.cluster(), body), in_full=in_full, verdict=verdict)


async def _show_several(session: "Session", judged: list[tuple[Object, Verdict]], in_full: bool) -> None:
    """The table has every cause, and the reports have the details."""
    from provisioner.cli.bundle.show import show_table

    show_table(session.out, judged)
    failed = [(body, verdict) for body, verdict in judged if verdict.phase is Phase.FAILED]
    for body, verdict in judged if in_full else failed[:_MOST_REPORTS]:
        session.out.line()
        await _show(session, body, verdict, in_full)
