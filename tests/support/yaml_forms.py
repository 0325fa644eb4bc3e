"""The ways in which a template can write a value: a list of them, and a seeded generator of more.

ORACLE_SEED and ORACLE_COUNT choose what is generated.
"""

import os
import random
import re

SEED = int(os.environ.get("ORACLE_SEED", "1"))
COUNT = int(os.environ.get("ORACLE_COUNT", "30"))

SCALARS = """
    y N on Off ~ null Null nULL true TRUE tRUE 0 -0 +1 017 08 0o17 0O17 0x1F -0x1f 0b11 -0b11 1_000 1__0 _1 0_8 1e3 1E-7
    1.10 1. .5 -.5 .1_0 ._1 1e400 1.5e300 -0.0 12:30 190:20:30 2001-01-02 2001-01-02T03:04:05Z 1.2.3 0x 1e = <<
    9007199254740992 9223372036854775808 18446744073709551616 0x10000000000000000
    1234567890123456789.0 0777777777777777777777777 123456789012345678901234567890 é 😀 a#b a:b http://a/b
""".split()  # noqa: SIM905
TAGGED = [
    *("!!str 12", "!!str", "!!str ~", '!!int "12"', "!!float 1", "!!float '1.5'", '!!bool "yes"', "!!null ''"),
    *("!!binary aGk=", "!!binary 4oKsgOKC", "!!timestamp 2001-01-02", "!custom 12", "!!set {a, b}", "!!map {}"),
]
QUOTED = [
    *('""', "''", "'it''s'", '"1e3"', '"a\\tb\\n"', '"\\u00e9\\U0001F600\\x41"', '"\\L\\P\\_\\e"', '"it\\\'s"'),
    *('"a\u0085b"', '"a\u2028b"', '"a\\\n  b"', "'a\n\n  b'", "a\n  b", "'# no comment'", "a # comment", "a\u00a0"),
]
FLOW = [
    *("{}", "[]", "{a: , b}", "{a: 1,}", "[a, [b, {c: d}], ]", '{"a":1}', "[a: b]", "{a:b}", "[http://a/b, 12:30]"),
    *("{a:}", "[a:, b]", "{a: b:}"),
]
KEYS = [*"abcyé", "No", "80", "0x10", "1.10", "1e3", "1e6", "0.0", "1e40", "0.1234567891", "1e-7", "'<<'", '"a b"']
MAPPINGS = [
    "a: 9007199254740993\nb: 9223372036854775807",  # Never generated, because a patch by Helm 3 rounds them.
    "a: 1\na: 2",
    "a: {b: 1}\na: {c: 2}",
    "a: &x 1e3\nb: *x",
    "a: &x 1\nb: *x\nc: &x 2\nd: *x",
    "a: &x [&x 1, *x]\nb: *x",
    "a: &x {k: 1, l: 1}\nb: {<<: *x, k: 2}\nc: {k: 2, <<: *x}",
    "a: &x {k: 1}\nb: &z {k: 2, l: 2}\nc: {<<: [*x, *z]}\nd: {<<: *x, <<: *z}",
    "? a\n: b\n? c",
    "a:\nb:\n- \n- c",
    "a:\tb\t# tabs",
    "a: !!binary |\n  aGVs\n  bG8=",
    "\n".join(f"{key}: {number}" for number, key in enumerate(KEYS)),
]
_LINES = ["text", "two words", "  indented", "", "trailing ", "# no comment", "a: b", "😀", "a\u2028", "...", "\tx"]
BLOCKS = [
    f"{style}{chomping}\n  first\n    indented\n\n  last{end}"
    for style in "|>"
    for chomping in ("", "-", "+")
    for end in ("", "\n\n")
]
# Each is the text of a mapping.
FORMS = [*MAPPINGS, *(f"value: {form}" for form in (*SCALARS, *TAGGED, *QUOTED, *FLOW, *BLOCKS))]


def generated(seed=SEED, count=COUNT):
    chance = random.Random(seed)
    return [_mapping(chance, [], depth=0) for _ in range(count)]


def generated_values(seed=SEED, count=COUNT):
    """A values file with the keys v0, v1 and so on."""
    # Helm's toYaml cannot quote the key <<, indent after U+2028, or sort a key such as 1e+06 the same way twice.
    forms = [re.sub(r"<<(?=':)|\u2028|\\L\\P|1e(6|-7)(?=:)", "x", form) for form in generated(seed + 1000, count)]
    return "".join(f"v{number}:\n{indented(form)}\n" for number, form in enumerate(forms))


def indented(text):
    return "\n".join(f"  {line}" if line else "" for line in text.split("\n"))


def _mapping(chance, anchors, depth):
    """`anchors` names the mappings that are complete, and so can be referred to."""
    lines = []
    for key in chance.choices(KEYS, k=chance.randint(1, 4)):
        if anchors and chance.random() < 0.2:
            lines.append(f"<<: *{chance.choice(anchors)}")
        lines.append(f"{key}:{_value(chance, anchors, depth)}")
    return "\n".join(lines)


def _value(chance, anchors, depth):
    match chance.choice(["scalar", "scalar", "block", "alias", *(["mapping", "mapping", "list"] if depth < 3 else [])]):
        case "block":
            lines = "\n".join(["first", *chance.choices(_LINES, k=chance.randrange(5))])
            return f" {chance.choice('|>')}{chance.choice(['', '-', '+', '2'])}\n{indented(lines)}"
        case "alias" if anchors:
            return f" *{chance.choice(anchors)}"
        case "mapping":
            anchor = f"depth{depth}"
            anchors[:] = [name for name in anchors if name != anchor]
            text = f" &{anchor}\n{indented(_mapping(chance, anchors, depth + 1))}"
            anchors.append(anchor)
            return text
        case "list":
            return "".join(f"\n{indented('-' + _value(chance, anchors, depth + 1))}" for _ in range(2))
    return " " + chance.choice(chance.choice([SCALARS, TAGGED, QUOTED, FLOW]))


def nested_aliases(levels=9, indent=""):
    """About 600 bytes that stand for a thousand million values. The last anchor is `a8`."""
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'lol'] * 10)}]" for n in range(levels)]
    return "".join(f"{indent}{line}\n" for line in lines)
