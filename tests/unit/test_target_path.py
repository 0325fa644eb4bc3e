"""`targetPath`, beside the real Helm's `--set-file`."""

import base64
import json
import random
import re
import subprocess

import pytest

from provisioner import binaries
from provisioner.api import target_path
from provisioner.api.values import Layer
from tests.support import charts, target_paths
from tests.support.controller import HELM_3, HELM_4

PIECES = [*"a0 ,{}[]\"'\\\n\r\t#:&*!%=\0\x1b\x7f\x85\xa0ü\u2028\ufeff\uffff😀", "---", "\n---\n", "{{ x }}", "\\u0041"]
TEXTS = ["", "true", "null", "~", "007", "1e3", "0x1f", "a,b", "{a,b}", "a: b", '"quoted"', " padded ", "line\n"]


@pytest.mark.parametrize(("path", "keys"), target_paths.GOOD.items())
def test_a_path_is_split_at_its_bare_dots(path, keys):
    assert target_path.keys(path) == keys


@pytest.mark.parametrize(("path", "advice"), target_paths.BAD.items())
def test_a_bad_path_is_refused_with_what_to_write(path, advice):
    with pytest.raises(ValueError, match=advice):
        target_path.keys(path)


def test_the_spelling_that_a_digest_covers_stays():
    assert target_path.values_file("db.password", "ü\n") == '{? "db": {? "password": "\\U000000fc\\n"}}\n'


def random_cases(count):
    chance, letters = random.Random(7), [piece for piece in PIECES if len(piece) == 1 and piece >= " "] + ["."]
    for _ in range(count):
        keys = ["".join(chance.choices(letters, k=chance.randint(1, 4))) for _ in range(chance.randint(1, 3))]
        path = ".".join(re.sub(r'[.\\\[=,"]', r"\\\g<0>", key) for key in keys)
        yield path, "".join(chance.choices(PIECES, k=chance.randrange(8)))


def test_the_redactor_is_given_exactly_the_text():
    for path, text in random_cases(500):
        assert Layer("", target_path.values_file(path, text)).texts() == {text}


@pytest.mark.parametrize("version", [HELM_4, HELM_3])
def test_helm_gets_what_set_file_would_give_it(tmp_path, version):
    cases = [*(("text", text) for text in TEXTS), *((path, "x") for path in target_paths.GOOD), *random_cases(150)]
    cases += [("ü" * 240, "a long key"), ("text", "é" * 100_000)]
    # Helm reads a file through a buffer of this size.
    cases += [("text", "x" * (4096 - spare)) for spare in range(20, 30)]
    ours, stock = [], []
    for number, (path, text) in enumerate(cases):
        (tmp_path / f"{number}.yaml").write_bytes(target_path.values_file(f"{number:03}.{path}", text).encode())
        (tmp_path / f"{number}.txt").write_bytes(text.encode())
        ours.append(f"--values={tmp_path}/{number}.yaml")
        stock.append(f"--set-file={number:03}.{path}={tmp_path}/{number}.txt")
    chart = charts.write(charts.chart("values: {{ toJson .Values | b64enc }}"), tmp_path / "chart")

    def values(flags):
        output = subprocess.check_output([binaries.helm(version), "template", chart, *flags], text=True)
        return json.loads(base64.b64decode(output.rpartition("values: ")[2]))

    expected = values(stock)
    assert len(expected) == len(cases)
    assert values(ours) == expected
