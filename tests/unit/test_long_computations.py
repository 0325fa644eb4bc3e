import asyncio
import gc
import itertools
import weakref
from types import SimpleNamespace

import pytest

from provisioner import threads
from provisioner.api import courtesy, kubeyaml


@pytest.mark.parametrize(("others_share", "rests"), [(0, False), (0.5, True)], ids=["idle", "busy"])
def test_a_long_parse_rests_only_while_other_threads_have_work(monkeypatch, others_share, rests):
    ticks, now, sleeps = itertools.count(0, 0.01), [0], []

    def monotonic():
        now[0] = next(ticks)
        return now[0]

    clocks = SimpleNamespace(
        monotonic=monotonic,
        thread_time=lambda: now[0],
        process_time=lambda: now[0] * (1 + others_share),
        sleep=sleeps.append,
    )
    monkeypatch.setattr(courtesy, "time", clocks)
    [document] = asyncio.run(threads.run(lambda: kubeyaml.load_all(b"- abc\n" * 40_000)))
    assert (len(document), bool(sleeps)) == (40_000, rests)


def test_a_failed_job_does_not_keep_what_it_has_parsed():
    class Tree:
        pass

    made = []

    def parse():
        tree = Tree()
        made.append(weakref.ref(tree))
        raise ValueError

    def work():
        try:
            parse()
        except ValueError:
            raise KeyError from None

    with pytest.raises(KeyError) as failure:
        asyncio.run(threads.run(work))
    assert (made[0](), failure.value.__context__ is None) == (None, False)


def test_full_collections_are_put_off_only_while_a_job_runs():
    usual = gc.get_threshold()
    assert asyncio.run(threads.compute(1 << 30, gc.get_threshold))[2] > usual[2]
    assert gc.get_threshold() == usual
