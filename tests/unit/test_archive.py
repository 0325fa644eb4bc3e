import asyncio
import io
import random
import tarfile
import uuid

import pytest

from provisioner.api.errors import SourceError
from provisioner.sources import archive
from provisioner.sources.cache import Cache
from provisioner.sources.limits import Limits
from provisioner.sources.tree import Tree
from tests.support.charts import link, read, tgz

FILES = {"Chart.yaml": b"name: a", "templates/a.yaml": b"a: 1"}


@pytest.fixture
def unpack(tmp_path):
    def unpack(data, limits=None):
        (tmp_path / "archive").write_bytes(data)
        tree = Tree(tmp_path / uuid.uuid4().hex, limits or Limits())
        archive.unpack(tmp_path / "archive", tree)
        return tree.finish(), read(tree.root)

    return unpack


@pytest.mark.parametrize(
    "variant",
    [
        tgz(FILES, prefix="./app/"),
        tgz(dict(reversed(FILES.items()))),
        tgz({**FILES, "templates/._a.yaml": b"\0\5", ".DS_Store": b"x", "._app": b"x"}),
        tgz(FILES, format=tarfile.PAX_FORMAT, pax_headers={"comment": "a commit"}),
        tgz(FILES, mode="w"),
    ],
    ids=["dot prefix", "order", "macOS", "PAX", "uncompressed"],
)
def test_archives_as_people_make_them_have_the_clean_ones_digest(unpack, variant):
    assert unpack(variant) == unpack(tgz(FILES))


def test_links_inside_the_archive_become_copies(unpack):
    links = [link("app/b", "templates/a.yaml"), link("app/c", "templates"), link("app/d", "app/b", tarfile.LNKTYPE)]
    _, files = unpack(tgz(FILES, members=links))
    assert files["app/b"] == files["app/c/a.yaml"] == files["app/d"] == b"a: 1"


@pytest.mark.parametrize(
    ("links", "cause"),
    [
        ([link("app/up", ".."), link("app/out", "up/..")], "loop|outside"),
        ([link("app/out", "deep/../../x"), link("app/deep", "../other")], "outside"),
        ([link("app/a", "b"), link("app/b", "a")], "loop"),
        ([link("app/a", "nothing")], "not in the bundle"),
        ([link("app/pipe", "", tarfile.FIFOTYPE)], "device or a pipe"),
    ],
)
def test_bad_links_are_refused(unpack, links, cause):
    with pytest.raises(SourceError, match=cause):
        unpack(tgz(FILES, members=links))


def test_copies_count_toward_the_limits(unpack):
    with pytest.raises(SourceError, match="max-unpacked"):
        unpack(tgz({"big": bytes(600)}, members=[link("app/again", "big")]), Limits(unpacked_bytes=1000))


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_damaged_archive_never_crashes(unpack, mode):
    rng, good, refused = random.Random(7), tgz(FILES, mode=mode), 0
    for _ in range(200):
        data = bytearray(good[: rng.choice([len(good), rng.randrange(1, min(len(good), 2048))])])
        data[rng.randrange(min(len(data), 2048))] ^= 1 << rng.randrange(8)
        try:
            unpack(bytes(data))
        except SourceError:
            refused += 1
    assert refused > 20


def test_the_cache_evicts_the_oldest_files_that_are_not_in_use(tmp_path):
    async def scenario():
        cache = Cache(tmp_path, Limits(cache_bytes=250))

        def store(byte):
            return cache.store(lambda tree: tree.add("file", io.BytesIO(byte * 100)))

        held = await store(b"a")
        with cache.use(held):
            digests = [held, await store(b"b"), await store(b"c")]
        return [each in cache for each in digests]

    assert asyncio.run(scenario()) == [True, False, True]
    assert len(list(tmp_path.iterdir())) == 2
