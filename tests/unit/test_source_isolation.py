"""A cancelled, slow or dead source leaves nothing behind, and holds up no other."""

import asyncio
import gzip
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import pytest

from provisioner.api.spec import GitSource
from provisioner.sources import cache as cache_module
from provisioner.sources import git, layers
from provisioner.sources.cache import Cache
from provisioner.sources.charts import pull
from provisioner.sources.charts.repository import Repository
from provisioner.sources.charts.semver import Range
from provisioner.sources.context import Context
from provisioner.sources.limits import MIB, Limits
from tests.support import git as git_support
from tests.support.registry import layer
from tests.support.web import Web

pytestmark = pytest.mark.timeout(60)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def context(folder):
    return Context(None, "", Limits(), Cache(folder, Limits()))


def one_file(content):
    return lambda tree: tree.add("file", io.BytesIO(content))


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


async def cancel(*tasks):
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)


@pytest.mark.parametrize("cancellations", [1, 3])
def test_a_cancelled_unpack_leaves_nothing(context, folder, cancellations):
    began, go_on, ended = threading.Event(), threading.Event(), threading.Event()

    def fill(tree):
        try:
            tree.add("templates/first.yaml", io.BytesIO(b"a: 1"))
            began.set()
            go_on.wait()
            tree.add("templates/second.yaml", io.BytesIO(b"a: 2"))
        finally:
            ended.set()

    async def scenario():
        task = asyncio.create_task(context.cache.store(fill))
        await until(began.is_set)
        for _ in range(cancellations):
            task.cancel()
            await asyncio.sleep(0.02)
        go_on.set()
        await asyncio.wait([task])
        await until(ended.is_set)
        assert task.cancelled()

    asyncio.run(scenario())
    assert not list(folder.iterdir())


def test_a_cancelled_image_stops_and_leaves_nothing(context, folder, tmp_path):
    (tmp_path / "layer").write_bytes(layer({"a": "a"}))
    applied = []

    def many_layers():
        for number in range(10_000):
            applied.append(number)
            yield tmp_path / "layer"

    async def pull_image():
        with context.cache.scratch() as scratch:
            await context.cache.store(partial(layers.unpack, many_layers(), scratch))

    async def scenario():
        task = asyncio.create_task(pull_image())
        await until(lambda: applied)
        await cancel(task)

    asyncio.run(scenario())
    assert len(applied) < 10_000 and not list(folder.iterdir())


def test_endless_unpacks_leave_room_for_a_small_one_and_for_other_threads(context, folder):
    began, stop = set(), threading.Event()

    def endless(number, tree):
        began.add(number)
        while not stop.is_set():
            sum(range(200_000))
            tree.link("link", "file")

    async def scenario():
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(4))
        large = [asyncio.create_task(context.cache.store(partial(endless, number))) for number in range(5)]
        try:
            await until(lambda: len(began) >= 4)
            async with asyncio.timeout(20):
                assert await asyncio.to_thread(int, "1") == 1
                assert await context.cache.store(one_file(b"small")) in context.cache
            assert not any(task.done() for task in large)
            await cancel(*large)
        finally:
            stop.set()

    asyncio.run(scenario())
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("limit", ["MOST_ENTRIES", "MOST_FILES"])
def test_tiny_sources_do_not_fill_the_cache_without_end(context, folder, monkeypatch, limit):
    monkeypatch.setattr(cache_module, limit, 3)

    async def scenario():
        return [await context.cache.store(one_file(b"%d" % number)) for number in range(5)]

    assert [digest in context.cache for digest in asyncio.run(scenario())] == [False, False, True, True, True]
    assert len(list(folder.iterdir())) == 3


def test_one_loss_does_not_make_the_cache_read_all_that_it_holds(context, folder, monkeypatch):
    async def scenario():
        return [await context.cache.store(one_file(b"%d" % number)) for number in range(20)]

    first, second, *_ = asyncio.run(scenario())
    for path in folder.glob("*/file"):
        path.unlink()
    read, stamps = [], cache_module._stamps
    monkeypatch.setattr(cache_module, "_stamps", lambda path: read.append(path) or stamps(path))
    with pytest.raises(cache_module.Evicted), context.cache.use(first):
        pass
    assert second not in context.cache
    assert len(read) == 2


def test_bundles_that_join_in_turns_do_not_keep_a_stalled_download_alive(folder, web):
    limits = Limits(fetch_seconds=0.3)
    context = Context(None, "", limits, Cache(folder, limits))
    web.serve("/index.yaml", lambda _: web.closing.wait())

    async def keep_asking(after):
        await asyncio.sleep(after)
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(limits.fetch_seconds):
                    await pull.find(Repository.at(web.url), "app", Range(""), context)

    async def scenario():
        bundles = [asyncio.create_task(keep_asking(after)) for after in (0, 0.1, 0.2)]
        async with asyncio.timeout(10):
            await until(lambda: len(web.requests) > 1)
        await cancel(*bundles)

    asyncio.run(scenario())
    assert len(web.requests) > 1


def test_an_index_that_is_large_only_when_inflated_waits_with_the_large_ones(context, web):
    index = b"entries: {app: [{version: 1.0.0, urls: [a.tgz]}]}\n"
    web.serve("/index.yaml", gzip.compress(index + b"#\n" * MIB))

    async def scenario():
        async with context.shared.small_jobs, context.shared.small_jobs, asyncio.timeout(20):
            return await pull.find(Repository.at(web.url), "app", Range(""), context)

    assert asyncio.run(scenario()).version == "1.0.0"


def test_git_servers_and_repositories_that_hang_hold_up_no_other(context, tmp_path):
    repository = git_support.Repository(tmp_path / "repo")
    commit = repository.commit({"a": "a"})

    def fetch(url):
        return git.fetch(GitSource.model_validate(git_support.source(url)["git"]), context, None)

    async def scenario(own, other):
        places = [(server, f"/{number}") for server in (own, other) for number in range(3)]
        for server, path in places:
            server.serve(f"{path}/info/refs", lambda _: own.closing.wait())
        hung = [asyncio.create_task(fetch(server.url + path)) for server, path in places]
        await until(lambda: len(own.requests + other.requests) == len(places))
        assert (await fetch(own.publish(repository))).marker == commit
        assert not any(task.done() for task in hung)
        await cancel(*hung)

    with git_support.GitWeb(tmp_path) as own, Web() as other:
        asyncio.run(scenario(own, other))
