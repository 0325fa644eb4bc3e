"""Archives and image layers.

A mutated header seldom has the right checksum. So an input is either an archive, whose checksums are then mended, or
a list of members: a line has a type, a name and a link's target, and `=` begins another layer.
"""

import gzip
import io
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

from provisioner.api.errors import SourceError
from provisioner.sources import archive, layers
from provisioner.sources.limits import Limits
from provisioner.sources.tree import Tree

_LIMITS = Limits(unpacked_bytes=20_000, files=40)


def _packed(listing, form=tarfile.PAX_FORMAT):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w", format=form) as tar:
        for line in listing.split(b"\n")[:20]:
            name, _, target = line[2:].decode(errors="surrogateescape").partition(" ")
            member = tarfile.TarInfo(name)
            member.type, member.linkname = (line[:1] if line[:1] in b"0 1 2 5 6".split() else b"0"), target
            member.size = len(line) if member.isreg() else 0
            tar.addfile(member, io.BytesIO(line))
    return output.getvalue()[: tar.offset]


SEEDS = [
    b"5 app\n0 app/Chart.yaml\n2 app/values.yaml Chart.yaml\n1 app/b app/Chart.yaml\n2 c app",
    b"0 a/b\n0 a/c\n2 d /a\n=0 a/.wh.b\n0 d/e\n6 f\n=0 a/.wh..wh..opq\n0 a/g\n2 bin usr/bin",
    _packed(b"0 a/b\n2 c a"),
    _packed("0 é\n1 b é".encode()),
    _packed(b"0 " + b"long/" * 25 + b"a", tarfile.GNU_FORMAT),
    gzip.compress(_packed(b"0 a"), mtime=0),
]
WORDS = [b"../", b"/", b"./", b"\\", b"\n2 ", b"\n1 ", b"\n5 ", b"\n=", b".wh.", b" .", b"templates/", b"a/" * 30]
WORDS += [b"\xff", b"77777777777", b"GNU.sparse.size=9", b"GNU.sparse.map=0,1", b"size=-1", b"S", b"L", b"K", b"g"]


def check(data):
    if data.startswith(b"\x1f\x8b") or data[257:262] == b"ustar":
        contents = [_with_checksums(data)]
    else:
        contents = [_packed(listing) for listing in data.split(b"\n=")[:3]]
    with TemporaryDirectory() as name:
        folder = Path(name)
        files = [folder / f"layer-{number}" for number in range(len(contents))]
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        (folder / "scratch").mkdir()
        _unpack(folder / "archive", lambda tree: archive.unpack(files[0], tree))
        _unpack(folder / "image", lambda tree: layers.unpack(files, folder / "scratch", tree))


def _unpack(parent, unpack):
    root = parent / "root"
    root.mkdir(parents=True)
    tree = Tree(root, _LIMITS)
    try:
        unpack(tree)
        tree.finish()
    except SourceError:
        return
    finally:
        assert list(parent.iterdir()) == [root]
    paths = list(root.rglob("*"))
    assert not any(path.is_symlink() for path in paths)
    sizes = {str(path.relative_to(root)): path.stat().st_size for path in paths if path.is_file()}
    assert sizes == tree.sizes
    assert len(sizes) <= _LIMITS.files and sum(sizes.values()) <= _LIMITS.unpacked_bytes


def _with_checksums(data):
    blocks = [data[start : start + 512] for start in range(0, len(data), 512)]
    return b"".join(
        b"%s%06o\0 %s" % (block[:148], sum(block[:148] + b" " * 8 + block[156:]), block[156:])
        if block[257:262] == b"ustar"
        else block
        for block in blocks
    )
