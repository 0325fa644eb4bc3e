"""The real Helm spells awkward secrets, and the redactor must leave nothing of them."""

import asyncio
import base64
import json
import os
import random
import re
import subprocess
from types import SimpleNamespace

import pytest

from provisioner import binaries
from provisioner.api.redaction import Redactor
from provisioner.api.values import Layer
from provisioner.helm.command import Helm, HelmCommand, HelmError
from tests.support import charts, spellings
from tests.support.controller import HELM_3, HELM_4

SEEDS = range(int(os.environ.get("REDACTION_SEEDS", "1")))

# What the expressions themselves add to a secret.
_SURROUNDINGS = re.compile(
    r"\[redacted\]|key|outer|k{70}|map|path|more|string|float64|\b(?:a|d|s|q|0|0x|p[-+]\d+)\b"
    r"|%(?:25)?22|&#34;|%3D|\\+n|[-\s\"'\\:=,/|!%(){}\[\].]",
)
# White space at a secret's ends is no part of it, and may stay. So may the sign of a YAML block that keeps it.
_ESCAPED_SPACE = re.compile(r"(?:\\+|%5C)(?:u\w{4}|x\w\w|\w)|%(?:25)?(?!5C)\w\w|\|\d?|\+")

pytestmark = [pytest.mark.parametrize("helm", [HELM_4, HELM_3]), pytest.mark.parametrize("seed", SEEDS)]


def taught(secrets):
    redact = Redactor()
    redact.learn(Layer("values", spellings.values(secrets), is_secret=True).texts())
    return redact


def spelled(helm, folder, secrets, expressions):
    """For each secret, what each expression prints."""
    printed = "".join(f"# {{{{ {expression} | toString | toJson | b64enc }}}}\n" for expression in expressions)
    files = charts.chart(f"{{{{ range .Values.secrets }}}}{printed}{{{{ end }}}}")
    charts.write({**files, "values.yaml": spellings.values(secrets)}, folder)
    output = subprocess.run([binaries.helm(helm), "template", folder], capture_output=True, text=True, check=True)
    lines = re.findall(r"^# (\S+)$", output.stdout, re.MULTILINE)
    texts = iter([json.loads(base64.b64decode(line)) for line in lines])
    return [{expression: next(texts) for expression in expressions} for _ in secrets]


def test_nothing_is_left_of_a_text(helm, seed, tmp_path):
    rng = random.Random(f"{helm} {seed}")
    secrets = [spellings.awkward_text(rng) for _ in range(25)] + ["пароль от базы", "!@#$%^&*()<>", "k3y&Z"]
    for secret, texts in zip(secrets, spelled(helm, tmp_path, secrets, spellings.OF_TEXT), strict=True):
        redact = taught([secret])
        for expression, text in texts.items():
            masked = redact(text)
            rest = masked if secret == secret.strip() else _ESCAPED_SPACE.sub("", masked)
            assert not _SURROUNDINGS.sub("", rest), (secret, expression, text, masked)


def test_nothing_is_left_of_a_number(helm, seed, tmp_path):
    rng = random.Random(f"{helm} {seed}")
    secrets = [739184620517, "739184620518", *(spellings.awkward_number(rng) for _ in range(40))]
    for secret, texts in zip(secrets, spelled(helm, tmp_path, secrets, spellings.OF_NUMBERS), strict=True):
        redact = taught([secret])
        for expression, text in texts.items():
            if abs(float(secret)) < 2**63 or not expression.startswith("int"):  # An overflow says nothing.
                masked = redact(text)
                assert not re.search(r"\w{6}", _SURROUNDINGS.sub("", masked)), (secret, expression, text, masked)


def test_all_spellings_in_one_text_are_masked_and_the_words_between_them_stay(helm, seed, tmp_path):
    rng = random.Random(f"{helm} {seed}")
    secrets = [spellings.awkward_text(rng) for _ in range(4)]
    texts = [text for found in spelled(helm, tmp_path, secrets, spellings.OF_TEXT) for text in found.values()]
    redact, between = taught(secrets), "\nand then:\n"
    assert redact(between.join(texts)).split(between) == [redact(text) for text in texts]


@pytest.mark.parametrize("expression", [".", "toYaml .", "toJson . | quote", "toString ."])
def test_nothing_is_left_in_helms_log_or_error(helm, seed, expression, tmp_path):
    rng = random.Random(f"{helm} {seed} {expression}")
    secrets = [spellings.awkward_text(rng) for _ in range(12)]
    refusal = f'{{{{ with .Values.secrets }}}}{{{{ printf "refused %v" ({expression}) | fail }}}}{{{{ end }}}}'
    charts.write({**charts.chart(refusal), "values.yaml": spellings.values(secrets)}, tmp_path / "app")
    redact, log = taught(secrets), []

    async def on_line(line):
        log.append(redact(line))

    program = Helm(binaries.helm(helm), tmp_path, SimpleNamespace(kubeconfig=os.devnull, context=""))
    with pytest.raises(HelmError) as raised:
        asyncio.run(HelmCommand(program, tmp_path, on_line).run(["template", "./app", "--debug"]))
    program.guard.close()
    for text in ("\n".join(log), redact(str(raised.value))):
        assert "refused" in text and not spellings.words_left(secrets, text), text


def test_nothing_is_left_of_a_number_that_breaks_the_schema(helm, seed, tmp_path):
    rng = random.Random(f"{helm} {seed}")
    secrets = [918273, 2000000, 73918.25, *(spellings.awkward_number(rng) for _ in range(20))]
    schema = {"properties": {"secrets": {"items": {"minimum": 1, "maximum": 1}}}}
    files = {"values.yaml": spellings.values(secrets), "values.schema.json": json.dumps(schema)}
    charts.write(charts.chart(files=files), tmp_path)
    error = subprocess.run([binaries.helm(helm), "template", tmp_path], capture_output=True, text=True).stderr
    shown = re.findall(r"got (.*), want", taught(secrets)(error))
    assert len(shown) == len(secrets) and all(re.fullmatch(r"-?\[redacted\]", number) for number in shown), error
