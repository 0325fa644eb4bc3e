"""From `Warned` to the condition `Warning`, the end of Ready's message and an Event."""

from provisioner.api import warnings
from provisioner.api.status import LINE_LIMIT, MESSAGE_LIMIT
from provisioner.reconcile import results as found
from provisioner.reconcile.notices import notices
from tests.unit.test_report import DEPLOYED, END, HEALTHY, READY, after, condition

TYPO = found.Warned("values", ("spec.config.values: resouces is unknown",))
SELECTOR = found.Warned("objects", ("Service a/web: it selects nothing",))
HEADS = {"values": "spec.config", "objects": "Service"}
WARNED = after(DEPLOYED, SELECTOR, TYPO, HEALTHY, *END, previous=READY)


def test_a_bundle_with_warnings_is_ready_and_says_how_many_and_the_first():
    assert condition(WARNED, "Warning")[2].split("\n") == [*TYPO.lines, *SELECTOR.lines]
    expected = f"app 1.0.0 is installed and healthy; 2 warnings, the first: {TYPO.lines[0]}"
    assert condition(WARNED, "Ready") == (True, "Ready", expected)


def test_a_topic_that_was_not_checked_keeps_its_lines():
    status = after(found.Warned("objects"), previous=WARNED)
    assert condition(status, "Warning")[2] == TYPO.lines[0]
    assert condition(after(found.Warned("values"), previous=status), "Warning") is None


def test_ignored_warnings_go():
    assert after(found.WarningsOff(), DEPLOYED, TYPO, HEALTHY, *END, previous=WARNED) == READY


def test_very_many_long_warnings_fit_and_are_counted():
    many = [found.Warned(topic, tuple(f"{head} {n} {'é' * 900}" for n in range(99))) for topic, head in HEADS.items()]
    status = after(*many, found.Held("GateNotMet", "x" * 5000), previous=READY)
    assert len(condition(status, "Warning")[2].encode()) <= MESSAGE_LIMIT
    assert len(condition(status, "Ready")[2].encode()) <= LINE_LIMIT
    assert "; 198 warnings, the first: spec.config 0" in condition(status, "Ready")[2]


def test_a_warning_is_one_redacted_line():
    status = after(found.Warned("objects", ("Job x: open-sesame\nand \x1b[31mmore",)), secrets=["open-sesame"])
    assert condition(status, "Warning")[2] == "Job x: [redacted] and more"


def test_as_a_failure_the_warnings_are_named_once():
    failure = found.Unhealthy(warnings.as_failure(condition(WARNED, "Warning")[2]), is_certain=True, is_overdue=False)
    expected = f"spec.health.warnings is Fail; 2 warnings, the first: {TYPO.lines[0]}"
    assert condition(after(DEPLOYED, failure, *END, previous=WARNED), "Ready") == (False, "Unhealthy", expected)


def test_only_a_new_warning_is_an_event():
    one = after(found.Warned("values"), previous=WARNED)
    assert [notice.message for notice in notices(one, WARNED) if notice.warning] == [f"1 warning: {TYPO.lines[0]}"]
    assert not [notice for notice in notices(WARNED, one) if notice.warning]
