"""A .helmignore. The first line is a file's name, and the others are the rules."""

from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory

from provisioner.formats.helmignore import Rules

SEEDS = [
    b"hack/app.conf\nhack/\n# A comment\n*.md",
    b"a/b.txt\n/a/[a-c].t?t\n!*.txt",
    b"aaaaaaaaaaaaaaaaaaaab\n*a*a*a*a*c",
    b"a]\n[^\\]-a]\\]",
]
WORDS = [b"*", b"?", b"[", b"]", b"[^", b"-", b"\\", b"/", b"!", b"\n", b"\r", b"\xff", b"*a" * 20, b"[" * 99]


def check(data):
    first, _, content = data.partition(b"\n")
    name = first[:255].decode(errors="surrogateescape")
    ignored = _rules(content).ignore(name)
    lines = content.split(b"\n")
    assert ignored == _rules(b"\n".join([b"", *lines[:0:-1]])).ignore(name) or _rules(lines[0]).ignore(name)
    glob = content.decode(errors="replace")
    if glob and glob.isascii() and glob.replace("*", "a").replace("?", "a").isalnum() and name.isalnum():
        assert ignored == fnmatchcase(name, glob)


def _rules(content):
    with TemporaryDirectory() as folder:
        Path(folder, ".helmignore").write_bytes(content)
        return Rules(Path(folder))
