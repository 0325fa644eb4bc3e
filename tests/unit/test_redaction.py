"""What the redactor leaves readable, what it knows besides Secrets' values, and what it costs."""

import base64
import json
import random
import re
import tracemalloc

import pytest

from provisioner.api import passwords, readings, redaction, source_passwords
from provisioner.api.redaction import Redactor
from provisioner.api.source_spec import Source
from provisioner.api.text import keep_head, one_line, printable


def redactor(secrets):
    redact = Redactor()
    redact.learn(secrets)
    return redact


def encoded(text):
    return base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize(
    "text",
    [
        "PostgreSQL is at $POSTGRES_HOST, and Postgres is ready=true after 1 try",
        "my app db, MyAppDb and my_app_db",
        "port 54321, 5.432e+03 and 1538",
        r"C:\new\table, 100% of a+b, it''s &amp; %41 \u00e9 \ud83c \UFFFFFFFF %ff%fe",
        f"the administrator's token {encoded('is not the secret')}",
    ],
)
def test_ordinary_text_stays(text):
    assert redactor(["postgres", "true", "True", "1", "my-app-db", "5432", "admin", "", "  "])(text) == text


def test_a_text_that_was_clean_is_masked_once_its_secret_is_learnt():
    redact, notes = redactor(["another"]), "Welcome. " * 100
    assert redact(notes + "Xq7LRt9K") == notes + "Xq7LRt9K"
    redact.learn(["Xq7LRt9K"])
    assert redact(notes + "Xq7LRt9K") == notes + "[redacted]"


def test_only_the_secret_is_masked_among_other_escapes():
    text = r"\"é\u00e9 %20\" Xq7L\\u0026Rt9K \t&amp; next" + "\n  second  Xq7L%26Rt9K  line"
    expected = r"\"é\u00e9 %20\" [redacted] \t&amp; next" + "\n  second  [redacted]  line"
    assert redactor(["Xq7L&Rt9K"])(text) == expected


@pytest.mark.parametrize("secret", ["abc", "abcd", "hunter", "hunter22"])
def test_a_short_secret_is_masked_in_base64_and_in_capitals(secret):
    text = f"{encoded(secret)} {encoded(f'u:{secret}')} {secret.upper()}"
    assert redactor([secret])(text) == "[redacted] [redacted] [redacted]"


@pytest.mark.parametrize("tidy", [one_line, printable])
def test_a_secret_is_masked_in_text_that_was_tidied_first(tidy):
    assert redactor([secret := "Xq7L\n\tRt9K\x01Hn3Y"])(tidy(f"got {secret}.")) == "got [redacted]."


@pytest.mark.parametrize("limit", range(45, 70))
def test_the_start_of_a_secret_is_masked_where_a_cut_split_it(limit):
    secret = "Xq7LRt9Ké🎉Hn3Y" * 10
    cut = keep_head(f"the word is {json.dumps(secret)}", limit)
    assert re.fullmatch(r'the word is "\[redacted]\\? \[cut: .*', redactor([secret])(cut))


@pytest.mark.parametrize(
    ("proxy", "said"),
    [
        ("http://ann:Wb6N%40Mz8Q@proxy:3128", "Wb6N@Mz8Q"),
        ("http://ann:Wb6N@Mz8Q@proxy:3128", "Wb6N%40Mz8Q"),
        ("ann:Wb6N+Mz8Q@proxy:3128", encoded("ann:Wb6N+Mz8Q")),
        ("socks5://ann:x@proxy", "ann:x"),
        ("http://Wb6NMz8Q@proxy", "Wb6NMz8Q"),
        ("http://ann:Wb6N/Mz8Q@proxy", "Wb6N"),
    ],
)
@pytest.mark.parametrize("variable", ["HTTPS_PROXY", "http_proxy", "ALL_PROXY"])
def test_every_redactor_masks_a_proxys_password(variable, proxy, said, monkeypatch):
    monkeypatch.setattr(redaction, "everywhere", redactor(passwords.of_proxies({variable: proxy})))
    assert Redactor()(f"proxy:3128 refused {said}") == "proxy:3128 refused [redacted]"


def test_a_sources_credentials_are_masked_and_its_address_is_not():
    entries = {"one.example": {"auth": encoded("ann:Gp7sYh3D")}, "two.example": {"identitytoken": "Nc8fRu5K"}}
    learnt = [*source_passwords.in_auth_secret({".dockerconfigjson": json.dumps({"auths": entries}).encode()})]
    for repository in ("https://bob:Tq5R%26Lm2W@host/app@main", "ssh://git@host/app"):
        source = Source.model_validate({"type": "git", "git": {"repository": repository}})
        learnt += source_passwords.in_source(source)
    public = "git, ann, bob, host/app and one.example:"
    assert redactor(learnt)(f"{public} Gp7sYh3D Nc8fRu5K Tq5R&Lm2W") == public + " [redacted]" * 3


def test_a_certificate_takes_a_few_times_its_size():
    rng, redact = random.Random(0), Redactor()
    bodies = [base64.encodebytes(rng.randbytes(850)).decode() for _ in range(100)]
    certificates = [f"-----BEGIN CERTIFICATE-----\n{body}-----END CERTIFICATE-----\n" for body in bodies]
    tracemalloc.start()
    redact.learn(form for certificate in certificates for form in (certificate, encoded(certificate)))
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size / len(certificates) < 8000


def test_lines_that_are_full_of_escapes_cost_little_and_hide_no_other():
    line = "\\" * 64 + "%252525252541 &amp;amp;amp;amp;amp; " + "'" * 64 + " +%2B%252B\n"
    assert len(list(readings.readings(line * 200))) < 50 * 200
    assert redactor(["Wb6N@Mz8Q"])(line * 200 + "Wb6N%40Mz8Q") == line * 200 + "[redacted]"
