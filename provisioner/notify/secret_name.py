"""People write a URL where the name of its Secret belongs. `provisioner --help` imports this."""

import re

NAME_A_SECRET = "write the name of a Secret in the system namespace, whose key `urls` has the URLs"


def is_secret_name(text: str) -> bool:
    return len(text) <= 253 and bool(re.fullmatch(r"[a-z0-9]([-.a-z0-9]*[a-z0-9])?", text))
