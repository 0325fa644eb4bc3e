import asyncio
from contextlib import AsyncExitStack

from provisioner import tasks
from provisioner.helm.slots import MOST_WAITING, Slots


async def free_slots(slots):
    """How many more can be taken now."""
    taken = []

    async def hold():
        async with slots.take():
            taken.append(True)
            await asyncio.Future()

    holders = [asyncio.create_task(hold()) for _ in range(slots.concurrency + 5)]
    await asyncio.sleep(0)
    await tasks.end(*holders)
    return len(taken)


def test_a_slot_is_given_back_once_however_often_helm_waits_or_stalls():
    async def scenario():
        slots = Slots(2)
        async with slots.take() as slot:
            assert await free_slots(slots) == 1
            slot.stall()
            slot()
            slot()
            assert await free_slots(slots) == 2
        assert await free_slots(slots) == 2

    asyncio.run(scenario())


def test_only_so_many_stalled_processes_make_way_for_more():
    async def scenario():
        slots = Slots(1)
        async with AsyncExitStack() as stack:
            for _ in range(MOST_WAITING + 1):
                slot = await stack.enter_async_context(slots.take())
                slot.stall()
            assert await free_slots(slots) == 0
            slot()
            assert await free_slots(slots) == 1

    asyncio.run(scenario())
