import asyncio
from contextlib import ExitStack
from functools import partial

from provisioner.helm.waiting_room import WaitingRoom


def test_bundles_are_called_in_order_as_the_line_has_room_even_if_none_joins_it():
    async def scenario():
        room, called = WaitingRoom(2), asyncio.Queue()
        with ExitStack() as line:
            line.enter_context(room.standing_in_line())
            assert not room.is_crowded
            with room.standing_in_line():
                assert room.is_crowded
                for name in "abca":
                    room.wait(name, partial(called.put_nowait, name))
            assert (await called.get(), len(room), room.is_crowded) == ("a", 2, True)
        assert [await called.get(), await called.get()] == ["b", "c"]
        assert not room.is_crowded

    asyncio.run(scenario())
