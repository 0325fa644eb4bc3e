"""Awkward secrets, and the template expressions with which charts print them."""

import json
import re

from provisioner.api import kubeyaml

# In each, `.` is the secret.
OF_TEXT = [
    *(".", "quote .", "squote .", "toJson .", "toRawJson .", "toYaml .", "urlquery .", "html .", "js ."),
    *("b64enc .", "b32enc .", "upper .", "lower .", "trim .", "indent 4 .", "nindent 2 ."),
    *(f'printf "%{verb}" .' for verb in ("q", "+q", "v", "#v", "s", "d", "x", "X")),
    *(f'dict "key" . | {function}' for function in ("toJson", "toPrettyJson", "toYaml", "toToml", "toString")),
    *(f'printf "{user}:%s" . | b64enc' for user in ("u", "us", "user")),
    'printf "%s@host" . | b64enc | printf "path/%s/more"',
    'list "a" . | toString',
    'list "a" . | join ","',
    'dict "outer" (dict (repeat 70 "k") (list .)) | toYaml | nindent 8',
    'dict "key" . | toJson | b64enc',
    'dict "key" . | toYaml | b64enc',
    'dict "key" . | toYaml | quote',
    'dict "key" (toJson .) | toYaml',
    'dict "auth" (printf "user:%s" . | b64enc) | toJson | b64enc | quote',
    *("b64enc . | b64enc", "b64enc . | urlquery", "b32enc . | lower", "upper . | b64enc", "urlquery . | urlquery"),
    *("toJson . | toJson | quote", "toJson . | urlquery", "toJson . | html", "html . | toJson", "quote . | js"),
    'urlquery . | replace "+" "%20"',
]
OF_NUMBERS = [
    *(".", "quote .", "toJson .", "toYaml .", "toString . | b64enc", "urlquery .", "toString . | upper"),
    *("int .", "int64 .", 'int64 . | printf "%x"', "int64 . | toString | b64enc", "list . | toString"),
    *(f'printf "%{verb}" .' for verb in ("v", "s", "d", "q", "x", ".0f")),
    *(f'dict "key" . | {function}' for function in ("toPrettyJson", "toYaml", "toToml")),
]
_AWKWARD = [
    *"\"'\\&<>@%+=/#:,{ \t\r\n\x01\x1b\x7f\x85\xa0\u2028éßµİЖ漢🎉",
    *("''", "  ", "\\n", "\\u0041", "%41", "&amp;", ": ", "\r\n"),
]


def word(rng):
    """Five characters that no ordinary text has, so that a test can look for what is left."""
    return "".join(rng.choice(letters) for letters in ("QXZJ", "2346789", "qxzjk", "2346789", "QXZJqxzj"))


def awkward_text(rng):
    count = rng.choice([2, 3, 6, 30])
    gaps = rng.choice([_AWKWARD, _AWKWARD, [" ", " ", "' ", "  "], [" ", " 🎉", " & "], ["\n"]])
    edge = rng.choice(["", "", rng.choice(_AWKWARD)])
    return edge + "".join(word(rng) + rng.choice(gaps) for _ in range(count - 1)) + word(rng) + edge


def awkward_number(rng):
    digits = int("".join(rng.choices("123456789", k=rng.choice([7, 9, 12, 15, 18, 20, 23]))))
    return rng.choice([digits, digits, -digits, digits / 10, float(f"0.{digits}e-{rng.choice([0, 4, 7])}")])


def values(secrets):
    return kubeyaml.as_json({"secrets": secrets})


def template(expressions):
    """Prints each secret in each spelling, between marks."""
    body = "".join(f"(( {{{{ {expression} }}}} ))\n" for expression in expressions)
    return f"{{{{ range .Values.secrets }}}}{body}{{{{ end }}}}"


def words_left(secrets, text):
    found = re.findall(r"[QXZJ]\d[a-z]\d[A-Za-z]", json.dumps(secrets, ensure_ascii=False))
    return [part for part in found if part.lower() in text.lower()]
