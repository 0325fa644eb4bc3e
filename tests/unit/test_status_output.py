"""What `status`, `list` and `history` print: the cause and the next step first, and within the terminal."""

import asyncio
import io
from types import SimpleNamespace

import pytest
from rich.cells import cell_len

from provisioner.api.manifests import Ref
from provisioner.cli.bundle import report, show
from provisioner.cli.bundle.screen import Screen
from provisioner.cli.bundle.tree import Tree
from provisioner.cluster.diagnosis.finding import Cause, Finding, LogSource
from provisioner.cluster.health import State
from provisioner.reconcile import results as found
from tests.unit.test_report import DEPLOYED, END, HEALTHY, READY, SOURCE, TWO, after, performed

LONG = "the database at 日本語の名前 did not answer, " * 6 + "x" * 150
CRASH = Cause("container web exited with code 3", log=LogSource("shop", "web-1", "web", previous=True))
POD = Finding(Ref("v1", "Pod", "shop", "web-1"), State.UNHEALTHY, cause=CRASH)
WEB = Finding(Ref("apps/v1", "Deployment", "shop", "web"), State.UNHEALTHY, LONG, children=(POD,))
SOUND = [Finding(Ref("v1", "ConfigMap", "shop", f"c{number}"), State.HEALTHY) for number in range(200)]
WARNED = found.Warned("objects", (f"ConfigMap shop/c7: {LONG}", "ConfigMap shop/c8: unused"))
NOTES = found.Observed(TWO, "note\n" * 100)


def bundle(*results, name="shop"):
    return {
        "metadata": {"name": name, "generation": 1, "creationTimestamp": "2026-01-01T00:00:00Z"},
        "spec": {"installNamespace": "shop", "provisionerClassName": "core-rukpak-io-helm"},
        "status": after(*SOURCE, *results, previous=READY).as_json(),
    }


SICK = bundle(DEPLOYED, WARNED, found.Unhealthy(f"Deployment shop/web: {LONG}", True, False), NOTES, END[1])


@pytest.fixture
def screen(monkeypatch):
    def make(columns=None):
        monkeypatch.setenv("COLUMNS", str(columns or ""))
        monkeypatch.delenv("LINES", raising=False)
        stream = io.StringIO()
        return Screen(stream), stream

    return make


def status_of(screen, body, findings, columns=None, **options):
    out, stream = screen(columns)
    report.show(out, body, Tree(1, findings), **options)
    return stream.getvalue()


def run(screen, command, bodies, columns, *arguments):
    async def one(_name):
        return bodies[0]

    async def every():
        return bodies

    out, stream = screen(columns)
    asyncio.run(
        command.callback.__wrapped__(SimpleNamespace(out=out, as_json=False, bundle=one, bundles=every), *arguments)
    )
    return stream.getvalue().splitlines()


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_a_large_failing_bundle_fits_a_terminal(screen, columns):
    lines = status_of(screen, SICK, [WEB, *SOUND], columns).splitlines()
    assert max(map(cell_len, lines)) <= columns and len(lines) < 55


def test_the_cause_and_the_next_step_come_first(screen):
    assert status_of(screen, SICK, [WEB, *SOUND]).splitlines()[:6] == [
        "shop: Failed (Unhealthy) in shop, with 2 warnings",
        f"  Deployment shop/web: {LONG}",
        "  Next: Correct that, and it turns Ready by itself. For the whole log:",
        "    kubectl logs -n shop web-1 -c web --previous",
        "",
        "Warnings",
    ]


def test_sound_objects_fold_unless_all_is_asked_for(screen):
    folded = status_of(screen, SICK, [WEB, *SOUND])
    assert "! ConfigMap c7: see its warning" in folded and "198 others are healthy" in folded and "c9" not in folded
    whole = status_of(screen, SICK, [WEB, *SOUND], in_full=True)
    assert "✓ ConfigMap c199" in whole and whole.count("note\n") == 100


def test_a_failed_upgrade_shows_what_it_changed_and_what_still_serves(screen):
    cause = "refused\nChanged: ConfigMap shop/c0\nRefused: ConfigMap shop/c1"
    serving = found.Serving(True, "What is running still serves: 1 workload healthy")
    text = status_of(screen, bundle(found.Failed("Upgrade", cause, TWO), serving, *END), SOUND[:3])
    assert text.count("still serves") == 1 and "as the failed upgrade left them" in text
    assert "! ConfigMap c0: the failed upgrade changed it" in text and "! ConfigMap c1: its change was refused" in text
    assert "✓ ConfigMap c2" in text


def test_the_next_steps_command_is_never_wrapped(screen):
    text = status_of(screen, bundle(found.Failed("Upgrade", "refused", TWO), *END), SOUND[:1], 40)
    assert "    kubectl bundle logs shop" in text.splitlines()


def test_the_list_has_the_worst_first_with_the_cause_below_its_row(screen):
    bodies = [bundle(DEPLOYED, HEALTHY, *END, name="a"), bundle(DEPLOYED, WARNED, HEALTHY, *END, name="b" * 40), SICK]
    lines = run(screen, show.list_bundles, bodies, 70)
    assert max(map(cell_len, lines)) <= 70
    assert [line.split()[0] for line in lines if not line.startswith(" ")] == ["NAME", "shop", "b" * 40, "a"]
    assert lines[2].startswith("  Deployment shop/web: the database") and "  Next: kubectl bundle status shop" in lines

    piped = run(screen, show.list_bundles, bodies, None)
    assert len(piped) == 4 and all(line.count("2 warnings") == 1 for line in piped[1:3])


def test_the_history_shows_the_trigger_and_the_health(screen):
    sick = found.Unhealthy("it crashed", is_certain=True, is_overdue=False)
    body = bundle(found.Triggered("new commit"), performed("Upgrade", TWO), found.Deployed(TWO), sick)
    lines = run(screen, show.history, [body], 80, "shop")
    assert "NeverHealthy" in lines[1] and lines[2:4] == ["  new commit", "  it crashed"]
    assert max(map(cell_len, lines)) <= 80


def test_a_size_that_a_parent_has_leaked_cuts_nothing_in_a_pipe(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("LINES", "24")
    Screen(stream := io.StringIO()).clipped(LONG)
    assert stream.getvalue() == f"{LONG}\n"
