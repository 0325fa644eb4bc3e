"""What is due to a receiver, how a Secret's URLs are read, and what becomes of a chart's text."""

import random
import re

import pytest

from provisioner.api.bundle_status import BundleStatus, Told
from provisioner.api.readiness import as_stored
from provisioner.api.status import IN_PROGRESS, Condition
from provisioner.notify import decide, urls, wording
from provisioner.notify.decide import Situation, State
from provisioner.notify.inert import inert

FAILED, RECOVERED, DELETED = State.FAILED, State.RECOVERED, State.DELETED


def heard(changes, until):
    """The time and state of each message, for a state that changes at these times. None is work in progress."""
    last, messages, situation = None, [], None
    for now in range(until):
        if now in changes:
            situation = changes[now] and Situation(changes[now], now, "", ())
        if situation and (due := decide.due("a", last, situation, now)) and not due.wait:
            messages.append((now, due.told.state))
            last = Told.model_validate(due.told.model_dump() | {"delivered": True})
    return messages


def test_a_failure_and_its_recovery_are_each_told_once_and_at_once():
    changes = {0: None, 1: RECOVERED, 5: FAILED, 6: None, 7: FAILED, 9: RECOVERED, 12: None, 13: RECOVERED}
    assert heard(changes, 100) == [(5, FAILED), (9, RECOVERED)]


def test_flapping_is_folded_and_ends_with_the_truth():
    changes = {now: RECOVERED if now % 10 else FAILED for now in range(0, 1000, 5)}
    assert heard(changes, 2000) == [(0, FAILED), (5, RECOVERED), (10, FAILED), (1025, RECOVERED)]


def test_slow_flapping_is_folded_too():
    changes = {now: RECOVERED if now % 400 else FAILED for now in range(0, 20_000, 200)}
    assert len(heard(changes, 20_000)) == 7


def test_a_failure_after_a_calm_hour_is_no_relapse():
    changes = {0: FAILED, 1: RECOVERED, 2: FAILED, 3: RECOVERED, 4000: FAILED, 4001: RECOVERED}
    assert heard(changes, 4100)[-2:] == [(4000, FAILED), (4001, RECOVERED)]


@pytest.mark.parametrize("seed", range(5))
def test_the_last_message_ends_up_true(seed):
    chance = random.Random(seed)
    changes = {now: chance.choice([FAILED, RECOVERED]) for now in [0, *sorted(chance.sample(range(1, 2000), 30))]}
    changes[0] = FAILED
    states = [state for _, state in heard(changes, 2700)]
    assert states[-1] == changes[max(changes)]
    assert states[::2] == [FAILED] * len(states[::2]) and FAILED not in states[1::2]


def test_a_deletion_is_told_only_if_it_fails_or_ends_a_failure():
    assert heard({0: RECOVERED, 1: DELETED}, 5) == []
    assert heard({0: FAILED, 1: RECOVERED, 2: DELETED}, 5) == [(0, FAILED), (1, RECOVERED)]
    changes = {0: FAILED, 1: State.DELETION_FAILED, 3: DELETED}
    assert heard(changes, 5) == list(changes.items())


def test_an_unconfirmed_failure_is_due_again_and_still_gets_its_recovery():
    last = Told(receiver="a", state="Failed", time="2026-01-01T00:00:00Z")
    assert decide.due("a", last, Situation(FAILED, 0, "", ()), 5).told == last
    assert decide.due("a", last, Situation(RECOVERED, 0, "", ()), 5).told.state == RECOVERED


def test_retries_end():
    assert [decide.retry_in(tries) for tries in (1, 10, 11)] == [2, 10_800, None]


def situation(status, reason, message="", generation=1, deleting=False):
    conditions = as_stored({}, Condition(status, reason, message, generation), BundleStatus(), 0)
    return wording.situation("shop", 1, BundleStatus(conditions=conditions), deleting=deleting)


@pytest.mark.parametrize("reason", [*sorted(IN_PROGRESS), "Suspended"])
def test_progress_and_suspension_are_no_news(reason):
    assert situation(False, reason) is None


def test_a_failure_of_an_earlier_spec_is_no_news():
    assert situation(False, "Unhealthy", generation=0) is None


def test_a_failure_has_its_cause_and_the_next_step_within_a_bound():
    found = situation(False, "UpgradeFailed", "boom " + "é" * 2000)
    assert found.lines[0].startswith("Cause (UpgradeFailed): boom") and "kubectl bundle logs shop" in found.lines[1]
    assert len("".join(found.lines).encode()) < 800


A, B = "json://a.example/#x", "slack://t/#ops?to=a,b"


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (f"{A}\n{B}".encode(), [1, 2]),
        (f"\ufeff{A}\r\n\r\n{B}\r\n".encode(), [1, 3]),
        (f"{A}\r{B}\r".encode(), [1, 2]),
        (f"{A}\r\n{B}\r\n".encode("utf-16"), [1, 2]),
        (f"# on call\n  {A} \t# ours\n; old\n\u00a0{B}\u200b\n".encode(), [2, 4]),
        (f"- \"{A}\"\n- '{B}'\n".encode(), [1, 2]),
        (f"{A},\nURL={B}\n".encode(), [1, 2]),
        (f"{A}, {B}".encode(), [1, 1]),
        (f'"{A}" "{B}"'.encode(), [1, 1]),
        (f"{A}\\n{B}\\n".encode(), [1, 1]),
        (f"{A};{B};".encode(), [1, 1]),
        (f'["{A}", "{B}"]'.encode(), [1, 1]),
        (f'[\n  "{A}",\n  "{B}"\n]'.encode(), [2, 3]),
        (f"urls: [{A}, {B}]".encode(), [1, 1]),
        (f"---\nurls:\n  - {A}\n  - {B}".encode(), [3, 4]),
        (f'on-call, dev={A}\nexport URL="{B}"'.encode(), [1, 2]),
        (f"* <{A}>\nops: \u201c{B}\u201d".encode(), [1, 2]),
    ],
)
def test_urls_are_read_as_people_save_them(content, lines):
    assert urls.parse(content) == list(zip(lines, [A, B], strict=True))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("json://h/hunter2 our team", "other text"),
        ('"json://h/a\njson://h/hunter2"', "stray quote"),
        ("[json://h/a,\njson://h/hunter2]", "stray quote or bracket"),
        ("urls:\n- json://h/hunter2:", "colon"),
        ("json://h/hunter2\0", "invisible"),
        ("json://hunter2/${TOKEN}", "variable"),
        ("slack://$TOKEN/hunter2", "variable"),
        ("anNvbjovL2gvaHVudGVyMg==", "base64"),
    ],
)
def test_a_slip_that_apprise_would_accept_is_named(content, cause):
    flaw = urls.flaw(urls.parse(content.encode())[-1][1])
    assert cause in flaw and "hunter2" not in flaw


@pytest.mark.parametrize(
    "url", ["mailto://me:abcd ef$GH;@h?from=Our Team <a@h>", "json://[::1]", "matrix://u:p@h/!r:h", "json://h?:a='b'"]
)
def test_an_unusual_url_stays_as_it_is(url):
    assert urls.parse(url.encode()) == [(1, url)] and not urls.flaw(url)


@pytest.mark.parametrize("content", [b"json://hunter2\xff", b"json://hunter2" + b"x" * 5000])
def test_unreadable_urls_are_not_quoted(content):
    with pytest.raises(ValueError) as raised:
        urls.parse(content)
    assert "hunter2" not in str(raised.value)


def harmless(text):
    return inert(text, {"com", "io", "zip"})


@pytest.mark.parametrize(
    "text",
    [
        'Deployment shop/web: 2 of 2 pods: secret "db" not found; create it, or correct its name (revision 3)',
        "spec.template.spec: DB_HOST is [redacted]; app 1.2.3, image app:1.2, at 12:30:45, café & more!",
    ],
)
def test_an_ordinary_cause_stays_as_it_is(text):
    assert harmless(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "<!channel> <@U1> <at>Al</at> @everyone @**all** \uff20here \ufe6ball &lt;b&gt; &#64;all #general ~town",
        "[a](https://evil.test/x) ![a](//evil.com) [a][b] [redacted](x) tel:(x) [a|b] {color:red} [CQ:at,qq=all]",
        "**a** __b__ _c_ `d` ```e``` ~~f~~ ||g|| $h$ \\*i \uff0aj\uff0a :smile:",
        "evil.com EVIL.CoM/x evil\u3002com evil.\u200bcom evil\u2024zip www.evil.test 10.1.2.3 a.рф a.xn--p1ai tel:1",
        "a\n# b\r> c\u2028- d\x1b[31m\u202e\x00",
    ],
)
def test_markup_mentions_and_links_are_made_inert(text):
    shown = harmless(text)
    assert shown.isprintable()
    rest = re.sub(r"\[([.:]|redacted)\](?!\()", " ", shown)
    assert not re.search(r"[][<>{}@*_`~|\\#$]|&\w+;|://|:smile:|tel:|(?i:\.(com|zip|test|рф|xn--|\d))", rest), shown
