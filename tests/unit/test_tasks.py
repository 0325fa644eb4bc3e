import asyncio
import threading
from contextlib import suppress

from provisioner import tasks, threads


def test_a_cancellation_that_comes_with_the_event_is_not_swallowed():
    async def scenario():
        event = asyncio.Event()
        waiter = asyncio.create_task(tasks.wait_for_event(event, 60))
        await asyncio.sleep(0)
        event.set()
        waiter.cancel()
        await asyncio.wait([waiter])
        return waiter.cancelled()

    assert asyncio.run(scenario())


def test_a_task_that_ignores_its_cancellation_is_not_waited_for_and_is_cancelled_again():
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        await asyncio.Future()

    async def scenario():
        task = asyncio.create_task(stubborn())
        await asyncio.sleep(0)
        await tasks.end(task, patience=0.01)
        await asyncio.wait([task], timeout=60)
        return task.cancelled()

    assert asyncio.run(scenario())


def test_cancelled_work_on_files_ends_before_its_caller_goes_on():
    started, may_end, order = threading.Event(), threading.Event(), []

    def work():
        started.set()
        may_end.wait(60)
        order.append("thread")

    async def scenario():
        task = asyncio.create_task(threads.run(work))
        await asyncio.to_thread(started.wait)
        task.cancel()
        asyncio.get_running_loop().call_later(0.05, may_end.set)
        await asyncio.wait([task])
        order.append("caller")

    asyncio.run(scenario())
    assert order == ["thread", "caller"]
