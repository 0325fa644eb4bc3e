"""Spellings of `targetPath`, for the CRD and the parser, which must agree."""

GOOD = {
    "greeting": ["greeting"],
    "db.password": ["db", "password"],
    r"podAnnotations.example\.com/token": ["podAnnotations", "example.com/token"],
    r"a\\.b": ["a\\", "b"],
    r"a\[0].b\,c\=d": ["a[0]", "b,c=d"],
    "größe.0.on.<<.two words": ["größe", "0", "on", "<<", "two words"],
}
_INDEX, _SPELLING = "cannot name an item of a list", "such as db.password"
BAD = {
    **dict.fromkeys(["hosts[0]", "env[1].value", "[0]", r"a\\[0]", "a[b"], _INDEX),
    **dict.fromkeys(["", ".a", "a.", "a..b", "a\\", "a=b", "a,b", "a\n", 'labels."a.b"'], _SPELLING),
    "a" * 254: "253",
}
