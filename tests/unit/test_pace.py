import asyncio

from provisioner.controller.pace import PASS_EVERY, PASSES_AT_ONCE, Pace
from provisioner.controller.queue import Queue


def test_only_the_bundle_that_has_used_its_allowance_waits_and_only_until_it_has_rested():
    pace = Pace()
    assert [pace.delay("busy", 0) for _ in range(PASSES_AT_ONCE + 1)] == [0] * PASSES_AT_ONCE + [PASS_EVERY]
    assert (pace.delay("other", 0), pace.delay("busy", PASS_EVERY)) == (0, PASS_EVERY)
    assert (pace.delay("busy", 60), len(pace)) == (0, 1)


def test_a_bundle_that_is_woken_without_end_gets_a_bounded_number_of_passes():
    async def scenario():
        loop, passes, enough = asyncio.get_running_loop(), [], asyncio.Event()

        async def work(name):
            passes.append(loop.time())
            enough.set() if len(passes) == PASSES_AT_ONCE + 3 else queue.add(name)

        queue, began = Queue(work), loop.time()
        queue.resume()
        queue.add("busy")
        await enough.wait()
        assert passes[-1] - began > 2 * PASS_EVERY

    asyncio.run(scenario())
