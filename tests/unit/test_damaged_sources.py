"""Whatever happens to a source's bytes, we get all of its files or an error that names the damage."""

import asyncio
import gzip
import io
import os
import random
import shutil
import subprocess
import tarfile
import uuid
from pathlib import Path

import pytest

from provisioner.api.errors import ContentError, ProvisionerError, SourceError
from provisioner.api.spec import Spec
from provisioner.formats import bundle
from provisioner.sources import archive, layers
from provisioner.sources.cache import Cache, Evicted
from provisioner.sources.context import Context
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.limits import Limits
from provisioner.sources.tree import Tree
from tests.support import charts, git
from tests.support.bundles import http
from tests.support.registry import HelmRepository, chart, helm, layer

SEED = int(os.environ.get("DAMAGE_SEED", "13"))
BLOCK = 512
NAMED = "damaged or incomplete|not a .tgz archive|not a tar archive"
FILES = charts.chart(charts.CONFIG, charts.VOLUME * 5, charts.SERVICE, files={f"templates/{'long' * 30}.yaml": ""})
WHOLE = {f"app/{name}": text.encode() for name, text in FILES.items()}
TAR = charts.tgz(FILES, mode="w")
TGZ = gzip.compress(TAR)


def boundaries(content):
    """Where each member begins, and where the last one ends."""
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        return [*(member.offset for member in tar), tar.offset]


*STARTS, END = boundaries(TAR)


def zeroed(content, start, size=BLOCK):
    return content[:start] + bytes(size) + content[start + size :]


def flipped(content, offset, bit=0):
    return content[:offset] + bytes([content[offset] ^ 1 << bit]) + content[offset + 1 :]


def damaged_tars(rng):
    """A tar has checksums only for its headers, so the rest is corrupted only inside gzip."""
    yield from (TAR[:cut] for cut in [*STARTS, END, *rng.sample(range(END + 2 * BLOCK), 40)])
    for start in STARTS:
        yield TAR[: start + rng.randrange(1, BLOCK)]
        yield zeroed(TAR, start)
        yield from (flipped(TAR, start + rng.randrange(BLOCK), rng.randrange(8)) for _ in range(4))
        yield TAR[:start] + bytes(2 * BLOCK) + TAR[start:]  # Two archives, one after the other.


def damaged_gzips(rng):
    yield from map(gzip.compress, damaged_tars(rng))
    yield from (TGZ[:cut] for cut in [*range(len(TGZ) - 9, len(TGZ)), *rng.sample(range(len(TGZ)), 30)])
    yield from (flipped(TGZ, offset, rng.randrange(8)) for offset in rng.sample(range(len(TGZ)), 60))
    yield from (zeroed(TGZ, offset, 16) for offset in rng.sample(range(len(TGZ) - 16), 10))


@pytest.fixture
def unpack(tmp_path):
    def unpack(content, as_layer=False):
        folder = tmp_path / uuid.uuid4().hex
        charts.write({"archive": content}, folder)
        tree = Tree(folder / "tree", Limits())
        layers.unpack([folder / "archive"], folder, tree) if as_layer else archive.unpack(folder / "archive", tree)
        tree.finish()
        return charts.read(tree.root)

    return unpack


def spec(source):
    return Spec.model_validate(
        {"provisionerClassName": "core-rukpak-io-helm", "installNamespace": "default", "source": source}
    )


class Sources:
    """One controller's cache, and its way from a source to what Helm is given."""

    def __init__(self, folder):
        self.folder = folder
        self.cache = Cache(folder, Limits())
        self._context = Context(None, "", Limits(), self.cache)

    def fetch(self, source, previous=None):
        async def look():
            started = Fetcher(self._context).look(spec(source).source, 0, previous)
            return await started.task

        if isinstance(result := asyncio.run(look()), Exception):
            raise result
        return result

    def files(self, source):
        with self.cache.use(self.fetch(source).digest) as root:
            return charts.read(root)

    def prepare(self, source, snapshot):
        with self.cache.use(snapshot.digest) as root:
            return bundle.prepare(root, "app", spec(source), [], self.folder.parent)


@pytest.fixture
def sources(tmp_path):
    return Sources(tmp_path / "cache")


@pytest.mark.parametrize("damage", [damaged_tars, damaged_gzips])
@pytest.mark.parametrize("as_layer", [False, True], ids=["archive", "layer"])
def test_a_damaged_archive_gives_everything_or_names_the_damage(unpack, damage, as_layer):
    unended = [TAR[:start] for start in STARTS]  # Each is a whole layer, as some builders write it.
    errors = []
    for content in damage(random.Random(SEED)):
        if as_layer and (content in unended or content in map(gzip.compress, unended)):
            continue
        try:
            assert unpack(content, as_layer) == WHOLE
        except SourceError as error:
            errors.append(error)
    assert len(errors) > 50
    for error in errors:
        with pytest.raises(SourceError, match=NAMED):
            raise error


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TAR[: STARTS[2] + 100], "cut short inside the header after 'app/templates/0.yaml'"),
        (TAR[: STARTS[2]], "cut short after 'app/templates/0.yaml'"),
        (TAR[: STARTS[2] + 600], "cut short inside a file"),
        (TGZ[:-4], "cut short"),
        (flipped(TAR, STARTS[2]), "header after 'app/templates/0.yaml' is corrupt"),
        (flipped(TGZ, len(TGZ) - 6), "CRC check failed"),
        (gzip.compress(TAR, 0).replace(b"path=app/", b"path=/pp/"), "CRC check failed"),
        (TGZ + TGZ, "two archives"),
        (b"\xfd7zXZ\0", "compressed with xz"),
    ],
    ids=["in a header", "between members", "in a file", "trailer", "header", "checksum", "name", "joined", "xz"],
)
def test_the_error_says_what_is_wrong_and_where(unpack, content, cause):
    with pytest.raises(SourceError, match=cause):
        unpack(content)


def test_what_real_tools_write_is_whole(unpack, tmp_path):
    repository = git.Repository(tmp_path / "repository")
    repository.commit(FILES, "app")
    commands = [["git", "archive", f"--format={form}", "HEAD"] for form in ("tar", "tgz")]
    commands += [["tar", "-cf", "-", *flags, "app"] for flags in (["-z"], ["--format=pax"], ["-b1"], ["-b2048"])]
    made = [subprocess.check_output(command, cwd=repository.folder, env=git.ENVIRONMENT) for command in commands]
    made += [gzip.compress(TAR[:700]) + gzip.compress(TAR[700:]), TGZ + bytes(100), TAR[: END + BLOCK]]
    assert [unpack(content) for content in made] == [WHOLE] * len(made)
    helm(tmp_path, "package", repository.folder / "app", "--destination", tmp_path)
    assert unpack((tmp_path / "app-1.0.0.tgz").read_bytes()).keys() == WHOLE.keys()


def test_a_layer_needs_no_end_marker_because_it_has_a_digest(unpack):
    assert unpack(TAR[:END], as_layer=True) == unpack(gzip.compress(TAR[:END]), as_layer=True) == WHOLE


@pytest.mark.parametrize(
    "member",
    [
        charts.link("app/templates/claim.yaml", "../gone.yaml"),
        charts.link("app/templates/claim.yaml", "app/gone.yaml", tarfile.LNKTYPE),
        charts.link("app/templates/claim.yaml", "", b"M"),
        charts.link("app/values.yaml", "values.yaml"),
        charts.link("manifests/claim.yaml", "/gone.yaml"),
    ],
    ids=["dangling", "dangling hard link", "unknown type", "loop", "plain"],
)
def test_an_image_does_not_lose_a_template_silently(unpack, member):
    with pytest.raises(SourceError, match=member.name):
        unpack(layer(WHOLE, [member]), as_layer=True)


def unannounced(content, **headers):
    """An answer that ends when the connection closes."""

    def answer(request):
        request.send_response(200)
        for key, value in headers.items():
            request.send_header(key.replace("_", "-"), value)
        request.end_headers()
        request.wfile.write(content)

    return answer


def ways_to_end_early(content, cut):
    part = content[:cut]
    return {
        "with a length": unannounced(part, Content_Length=len(content)),
        "without a length": unannounced(part),
        "chunked": unannounced(b"%x\r\n%s\r\n" % (cut, part), Transfer_Encoding="chunked"),
        "encoded": unannounced(gzip.compress(content)[:-30], Content_Encoding="gzip"),
        "partial": lambda request: request.reply(206, part),
        "stored so": part,
        "encoded afterwards": unannounced(gzip.compress(part), Content_Encoding="gzip"),
    }


ENDED_EARLY = "cut short|before the answer was complete|answered 206"


@pytest.mark.parametrize("way", ways_to_end_early(b"", 0))
def test_a_download_that_ends_early_is_refused(sources, web, way):
    with pytest.raises(SourceError, match=ENDED_EARLY):
        sources.fetch(http(web.serve("/app.tgz", ways_to_end_early(TAR, STARTS[2])[way])))


def from_repository(url):
    return {"type": "helm", "helm": {"repository": url, "chart": "app"}}


def test_a_cut_index_never_gives_another_version(sources, web, tmp_path):
    repository = HelmRepository(web, tmp_path / "stable").publish(("app", "1.0.1"), ("app", "1.0.12"))
    index, source = (repository.folder / "index.yaml").read_bytes(), from_repository(repository.url)
    for route in ways_to_end_early(index, index.index(b"version: 1.0.12") + len("version: 1.0.1")).values():
        web.serve("/stable/index.yaml", route)
        with pytest.raises(SourceError, match=ENDED_EARLY):
            sources.fetch(source)
    web.serve("/stable/index.yaml", unannounced(index))
    assert sources.fetch(source).pinned["version"] == "1.0.12"


def test_an_index_by_another_tool_needs_a_length_or_an_end(sources, web):
    web.serve("/app.tgz", TGZ)
    entry = b"  - name: app\n    urls: [app.tgz]\n    version: %d.0.0\n"
    index = b"apiVersion: v1\nentries:\n  app:\n" + entry % 1 + entry % 2
    for route in (index, unannounced(index + b"generated: 2024-01-02T03:04:05Z\n")):
        web.serve("/index.yaml", route)
        assert sources.fetch(from_repository(web.url)).pinned["version"] == "2.0.0"
    web.serve("/index.yaml", unannounced(index.removesuffix(entry % 2)))
    with pytest.raises(SourceError, match="cut short"):
        sources.fetch(from_repository(web.url))


def test_a_cut_dependency_is_refused_although_the_index_has_its_digest(sources, web, tmp_path):
    repository = HelmRepository(web, tmp_path / "stable")
    (repository.folder / "app-1.0.0.tgz").write_bytes(gzip.compress(TAR[: STARTS[2]]))
    wanted = [{"name": "app", "version": "1.0.0", "repository": repository.publish().url}]
    with pytest.raises(SourceError, match=r'the dependency "app".*cut short'):
        sources.fetch(http(web.serve("/parent.tgz", charts.tgz(chart("parent", dependencies=wanted)))))


@pytest.mark.parametrize("is_nested", [False, True], ids=["vendored", "nested"])
@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(TAR[: STARTS[2]]),
        gzip.compress(zeroed(TAR, STARTS[1], 2 * BLOCK)),
        gzip.compress(TAR[: STARTS[2]] + bytes(2 * BLOCK)) + gzip.compress(TAR[STARTS[2] :]),
        charts.tgz(charts.chart(), members=[charts.link("app/templates/claim.yaml", "../claim.yaml")]),
    ],
    ids=["cut", "zeroed", "joined", "link"],
)
def test_a_subchart_that_stock_helm_installs_in_part_is_refused(sources, web, tmp_path, content, is_nested):
    held = {"charts/app-1.0.0.tgz": content}
    held = {"charts/middle-1.0.0.tgz": charts.tgz(chart("middle", files=held))} if is_nested else held
    (tmp_path / "parent.tgz").write_bytes(parent := charts.tgz(chart("parent", files=held)))
    assert "PersistentVolumeClaim" not in helm(tmp_path, "template", tmp_path / "parent.tgz").stdout
    source = http(web.serve("/parent.tgz", parent))
    with pytest.raises(ContentError, match=r"charts/app-1\.0\.0\.tgz (is damaged or incomplete|holds the link)"):
        sources.prepare(source, sources.fetch(source))


def test_a_damaged_git_pack_is_refused(sources, tmp_path):
    repository = git.Repository(tmp_path / "repository")
    repository.commit(FILES)
    with git.GitWeb(tmp_path) as server:
        source = git.source(server.publish(repository))
        backend = server.routes["/repository/git-upload-pack"]
        for damage in (lambda pack: pack[:-100], lambda pack: flipped(pack, len(pack) - 100)):

            def answer(request, damage=damage):
                reply = request.reply
                request.reply = lambda code, body, **headers: reply(
                    code, damage(body) if b"PACK" in body else body, **headers
                )
                backend(request)

            server.serve("/repository/git-upload-pack", answer)
            with pytest.raises(SourceError, match="damaged or incomplete"):
                sources.fetch(source)


LOSSES = {
    "a file": lambda root: (root / "app/templates/1.yaml").unlink(),
    "a file's end": lambda root: os.truncate(root / "app/templates/1.yaml", 0),
    "a folder": lambda root: shutil.rmtree(root / "app/templates"),
    "the archive's end": lambda root: os.truncate(next(root.parent.glob("*.tgz")), 100),
    "the whole cache": lambda root: shutil.rmtree(root.parent),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_what_the_disk_loses_is_fetched_again(sources, web, tmp_path, loss):
    source = http(web.serve("/app.tgz", TGZ))
    first = sources.fetch(source)
    root = sources.prepare(source, first).folder.parent
    LOSSES[loss](root)
    with pytest.raises(Evicted):
        sources.prepare(source, first)
    sources.prepare(source, sources.fetch(source, first))
    LOSSES[loss](root)
    again = sources.fetch(source, first)
    assert again.digest == first.digest
    assert "PersistentVolumeClaim" in helm(tmp_path, "template", sources.prepare(source, again).path).stdout


def test_a_chart_that_loses_a_file_while_it_is_packed_does_not_reach_helm(sources, web, tmp_path):
    source = http(web.serve("/app.tgz", TGZ))
    with sources.cache.use(sources.fetch(source).digest) as root:
        LOSSES["a file"](root)
        prepared = bundle.prepare(root, "app", spec(source), [], tmp_path)
    assert not prepared.path.exists()


def test_a_file_that_goes_while_the_rest_is_unpacked_is_noticed(sources):
    def fill(tree):
        tree.add("templates/first.yaml", io.BytesIO(b"a: 1"))
        shutil.rmtree(tree.root)
        tree.add("templates/second.yaml", io.BytesIO(b"a: 2"))

    with pytest.raises(SourceError, match=r"templates/first\.yaml"):
        asyncio.run(sources.cache.store(fill))


def test_what_an_earlier_process_left_in_the_cache_is_not_trusted(sources, web):
    source = http(web.serve("/app.tgz", TGZ))
    LOSSES["a file"](sources.prepare(source, sources.fetch(source)).folder.parent)
    assert Sources(sources.folder).files(source) == WHOLE


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="Only Linux has a device that is always full.")
def test_a_full_disk_is_named_and_leaves_nothing(sources):
    def fill(tree):
        (tree.root / "Chart.yaml").symlink_to("/dev/full")
        tree.add("Chart.yaml", io.BytesIO(b"name: app"))

    with pytest.raises(ProvisionerError, match=r"no space left on device.*--cache-mib"):
        asyncio.run(sources.cache.store(fill))
    assert not list(sources.folder.iterdir())
