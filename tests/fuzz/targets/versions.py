"""Version ranges. The first line is a range, and the others are versions."""

from provisioner.api import semver
from provisioner.api.errors import SourceError

SEEDS = [
    b"^1.2 || ~0.3.x\n1.2.3\n0.3.9\n2.0.0",
    b">=1.0.0-0, <2\n1.0.0-rc.1\nv1.5\n1.0.0-rc.10+build",
    b"1.2 - 3.4.5 != 2.x\n2.0.0\n3.4.5\n1",
    b"*\n0.0.0\n1.0.0-a",
]
WORDS = [b"||", b" - ", b">=", b"<=", b"!=", b"~>", b"^", b".x", b"*", b",", b"-0", b"+b", b"\n", b"9" * 30, b" " * 99]


def check(data):
    text, *available = data.decode(errors="replace").split("\n")[:12]
    for version in filter(semver.is_exact, available):
        if len(version) < 500:
            assert semver.Range(version).allows(version)
            assert semver.Range(f">={version}").allows(version)
            assert not semver.Range(f"<{version} || >{version} || !={version}").allows(version)
    try:
        wanted = semver.Range(text)
    except SourceError:
        return
    allowed = [version for version in available if wanted.allows(version)]
    if "||" in text:
        choices = [semver.Range(choice) for choice in text.split("||")]
        assert allowed == [version for version in available if any(choice.allows(version) for choice in choices)]
    try:
        chosen = wanted.choose(available, "app")
    except SourceError:
        assert not allowed
        return
    assert chosen in available
    assert chosen == wanted.text or semver.parse(chosen) == max(map(semver.parse, allowed))
