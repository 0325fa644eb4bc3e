"""The redactor stays bounded, and keeps each secret that can still appear."""

import asyncio
import secrets
from types import SimpleNamespace

import pytest

from provisioner.api.redaction import MASK, Redactor
from provisioner.api.release import Versions
from provisioner.api.values import Layer
from provisioner.reconcile.known_secrets import KnownSecrets

SECRET = "correct-horse-battery"


@pytest.fixture
def known():
    return KnownSecrets(Redactor())


def certificate():
    return "\n".join(secrets.token_hex(32) for _ in range(160))


def make(known, number, outcome="deployed", looks_up=(), copy_of=0):
    """One pass, in which Helm renders a new certificate. With the outcome `refused` it stores no record."""
    known.redactor.memory.sweep()
    rendered = frozenset([certificate()])
    with known.making(number, copy_of):
        known.redactor.learn([*rendered, *looks_up])
        if outcome != "refused":
            record = SimpleNamespace(versions=Versions(revision=number), secrets=rendered, guarded_values=frozenset())
            asyncio.run(known.learn_record(record, is_deployed=outcome == "deployed"))


def size(known):
    return sum(map(len, known.redactor.memory.needles))


@pytest.mark.parametrize("outcome", ["deployed", "failed", "refused"])
def test_a_secret_that_is_made_anew_at_each_render_does_not_add_up(known, outcome):
    sizes = []
    for number in range(1, 61):
        make(known, 1 if outcome == "refused" else number, outcome)
        sizes.append(size(known))
    assert max(sizes[20:]) < 250_000


@pytest.mark.parametrize("outcome", ["failed", "refused"])
def test_what_the_deployed_revision_looked_up_outlasts_any_number_of_failures(known, outcome):
    make(known, 1, looks_up=[SECRET])
    for number in range(2, 40):
        make(known, 2 if outcome == "refused" else number, outcome)
    assert known.redactor(SECRET) == MASK


def test_a_rollback_keeps_what_its_original_looked_up(known):
    make(known, 1, looks_up=[SECRET])
    make(known, 2)
    make(known, 3, copy_of=1)
    for number in range(4, 40):
        make(known, number, "failed")
    assert known.redactor(SECRET) == MASK


def test_the_present_values_stay_however_large_they_are(known):
    texts = [secrets.token_hex(32) for _ in range(3000)]
    asyncio.run(known.learn_values([Layer("valuesFrom[0]", f"a: {texts}", is_secret=True)]))
    for number in range(1, 20):
        make(known, number)
    assert known.redactor(f"{texts[0]} {texts[-1]}") == f"{MASK} {MASK}"


def test_a_secret_that_texts_still_show_stays(known):
    make(known, 1, looks_up=[SECRET])
    for number in range(2, 40):
        make(known, number)
        assert known.redactor(SECRET) == MASK


def test_old_passwords_stay_while_there_is_room(known):
    for number in range(500):
        known.redactor.memory.sweep()
        asyncio.run(known.learn_values([Layer("valuesFrom[0]", f"a: {SECRET}-{number}", is_secret=True)]))
    assert known.redactor(f"{SECRET}-0") == MASK
    assert known.redactor.memory.complete_since == 0


def test_among_very_many_secrets_only_those_that_begin_in_the_text_are_sought(known):
    many = [secrets.token_hex(16) for _ in range(5000)]
    known.redactor.learn([*many, "x7q", SECRET])
    assert len(known.redactor.memory.candidates(f"a {many[0]} b")) < 10
    assert known.redactor(f"{many[9].upper()}, x7q, {SECRET[:9]} [cut: 1]") == f"{MASK}, {MASK}, {MASK} [cut: 1]"


def test_attempts_that_installed_nothing_hide_no_log(known):
    make(known, 1)
    for _ in range(30):
        make(known, 2, "refused")
    assert known.redactor.memory.complete_since == 0


def test_a_text_that_was_clean_is_searched_again_after_one_secret_has_replaced_another(known):
    text, redactor = f"{'.' * 300} {SECRET}", known.redactor
    redactor.learn(["x" * 70_000, "y" * 70_000])
    with redactor.memory.holding(("spec", "values")):
        redactor.learn(["z" * 9])
    assert redactor(text) == text
    for _ in range(2):
        redactor.memory.sweep()
    redactor.learn([SECRET, "another-secret"])
    assert SECRET not in redactor(text)
