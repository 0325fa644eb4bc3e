"""Makes a line of text inert in every chat, mail and pager, and keeps it readable. It is pure.

Escaping would not do. Apprise calls Mattermost and Discord plain text although both render markup, and most services
turn a bare address into a link. So each character that means something anywhere is replaced by one that does not.
"""

import re
import unicodedata
from collections.abc import Container

from provisioner.api.redaction import MASK
from provisioner.api.text import one_line, printable

_HARMLESS = str.maketrans(
    {
        "<": "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}",
        ">": "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}",
        "*": "\N{ASTERISK OPERATOR}",
        "~": "\N{TILDE OPERATOR}",
        "|": "\N{BROKEN BAR}",
        "\\": "\N{SET MINUS}",
        "#": "\N{MUSIC SHARP SIGN}",
        "^": "\N{MODIFIER LETTER CIRCUMFLEX ACCENT}",
        "$": "\N{FULLWIDTH DOLLAR SIGN}",
        "\N{IDEOGRAPHIC FULL STOP}": ".",
        "`": "'",
        "@": "(at)",
        **dict.fromkeys("[{", "("),
        **dict.fromkeys("]}", ")"),
    }
)
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")  # Inside a word, as in DB_HOST, it is none.
_ENTITY = re.compile(r"&(?=\w+;)")
_EMOJI = re.compile(r"(?<!\w):(?=[\w+-]+:)")
_HOST = re.compile(r"(?:://|\bwww(?=\.))[^\s/]*|\b\d{1,3}(?:\.\d{1,3}){3}\b", re.IGNORECASE)
_SCHEME = re.compile(r":(?=//)|(?:(?<=\bmailto)|(?<=\btel)|(?<=\bsms)|(?<=\bxmpp)):(?=\S)", re.IGNORECASE)
_LABEL = re.compile(r"(?<=[^\s\[])\.(?=(xn--|[A-Za-z]+|[^\W\d_]+))")


def inert(text: str, top_level_domains: Container[str]) -> str:
    text = one_line(printable(unicodedata.normalize("NFKC", one_line(text))))
    text = "".join(character for character in text if unicodedata.category(character) not in ("Cf", "Cs"))
    text = _EMPHASIS.sub("\N{MODIFIER LETTER LOW MACRON}", text.translate(_HARMLESS))
    text = _EMOJI.sub("\N{RATIO}", _ENTITY.sub("\N{FULLWIDTH AMPERSAND}", text))

    def dot(match: re.Match[str]) -> str:
        label = match[1].lower()
        return "[.]" if label in top_level_domains or label == "xn--" or not label.isascii() else "."

    text = _HOST.sub(lambda host: re.sub(r"\.(?=\w)", "[.]", host[0]), text)
    text = _SCHEME.sub("[:]", _LABEL.sub(dot, text)).replace(MASK.translate(_HARMLESS), MASK)
    return text.replace("](", "] (")  # Nor may our own brackets begin a link.
