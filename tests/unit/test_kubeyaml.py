import random

import pytest

from provisioner.api import kubeyaml


def test_scalars_are_read_as_kubernetes_reads_them():
    text = (
        b"[1e3, '1e3', 12:30, =, y, No, 0o17, 017, 08, 0x1F, 1_000, 2030-01-02, ~, 1.10, !!str 12, {80: a, <<: {b: c}}]"
    )
    expected = [
        1000,
        "1e3",
        "12:30",
        "=",
        True,
        False,
        15,
        15,
        8,
        31,
        1000,
        "2030-01-02",
        None,
        1.1,
        "12",
        {"80": "a", "b": "c"},
    ]
    assert kubeyaml.load_all(text) == [expected]


def test_any_text_survives_being_written_and_read():
    rng, pieces = random.Random(1), [*"01ey.-_: #\n\t'\"\\😀", "<no value>", "---", "null", "\r"]
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=rng.randrange(6)))
        value = {"key": text, text: [text]}
        assert kubeyaml.load_all(kubeyaml.dump(value).encode()) == [value]
        assert "<no value>" not in kubeyaml.dump(value)


def test_an_alias_bomb_is_refused():
    lines = ["a0: &a0 [x]", *(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12))]
    with pytest.raises(ValueError, match="too large"):
        kubeyaml.load_all("\n".join(lines).encode())
