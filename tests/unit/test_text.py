import base64
import json
import random

import pytest

from provisioner.api.redaction import Redactor
from provisioner.api.text import keep_head, keep_tail


def redactor(*secrets):
    redact = Redactor()
    redact.learn(secrets)
    return redact


@pytest.mark.parametrize("seed", range(5))
def test_no_spelling_of_a_secret_survives(seed):
    rng = random.Random(seed)
    for _ in range(100):
        secret = "S" + "".join(rng.choices('xyz019"\\é🎉 \n$.*', k=rng.randint(6, 30))) + "E"
        quoted = json.dumps(secret)[1:-1]
        for spelling in (secret, quoted, json.dumps(quoted)[1:-1], base64.b64encode(secret.encode()).decode()):
            assert redactor(secret)(f"<{spelling}>") == "<[redacted]>"


def test_overlapping_secrets_leave_no_part():
    assert redactor("abcdefgh12", "gh12345678")("-abcdefgh12345678-") == "-[redacted]-"


def test_a_short_secret_is_masked_only_as_a_word():
    assert redactor("app", "1")("apply 1 app") == "apply 1 [redacted]"


def test_each_line_of_a_key_is_masked():
    assert redactor("first-line\nsecond-line\n")("got second-line") == "got [redacted]"


@pytest.mark.parametrize("seed", range(5))
def test_cut_text_fits_and_is_a_marked_part_of_the_original(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text, limit = "".join(rng.choices("aé漢🎉", k=rng.randint(0, 150))), rng.randint(60, 300)
        head, tail = keep_head(text, limit), keep_tail(text, limit)
        assert max(len(head.encode()), len(tail.encode())) <= limit
        if len(text.encode()) <= limit:
            assert head == tail == text
        else:
            assert text.startswith(head[: head.index(" [cut")])
            assert tail.startswith("[cut") and text.endswith(tail.partition("\n")[2])
