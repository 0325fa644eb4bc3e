import asyncio
import time

from provisioner import tasks
from provisioner.cluster.request_share import PARALLEL_FOR_A_BUNDLE, PARALLEL_REQUESTS, SLOW_AFTER, RequestShare


class Server:
    """It never answers."""

    def __init__(self):
        self.under_way = 0

    async def ask(self, share):
        async with share.place():
            self.under_way += 1
            await asyncio.Future()

    async def flood(self, shares, requests):
        asking = [asyncio.create_task(self.ask(share)) for share in shares for _ in range(requests)]
        await asyncio.sleep(0)
        return asking


def test_a_bundle_has_only_its_share_under_way():
    async def scenario():
        server = Server()
        asking = await server.flood([RequestShare().for_a_bundle()], 100)
        assert server.under_way == PARALLEL_FOR_A_BUNDLE
        await tasks.end(*asking)

    asyncio.run(scenario())


def test_a_bundle_gets_its_answer_beside_many_that_get_none():
    async def scenario():
        common = RequestShare()
        asking = await Server().flood([common.for_a_bundle() for _ in range(6)], 100)
        async with asyncio.timeout(30), common.for_a_bundle().place():
            assert not any(task.done() for task in asking)
        await tasks.end(*asking)

    asyncio.run(scenario())


def test_the_common_limit_is_the_same_after_slow_requests_were_cancelled():
    async def scenario():
        common, slow, later = RequestShare(), Server(), Server()
        asking = await slow.flood([common.for_a_bundle() for _ in range(6)], 100)
        while slow.under_way < 6 * PARALLEL_FOR_A_BUNDLE:
            await asyncio.sleep(0.05)
        await tasks.end(*asking)
        asking = await later.flood([common.for_a_bundle() for _ in range(100)], 1)
        assert later.under_way == PARALLEL_REQUESTS
        await tasks.end(*asking)

    asyncio.run(scenario())


def test_no_more_requests_begin_while_our_own_process_is_what_is_slow():
    async def scenario():
        server = Server()
        asking = await server.flood([RequestShare()], 100)
        time.sleep(2 * SLOW_AFTER)
        for _ in range(10):
            await asyncio.sleep(0)
        assert server.under_way == PARALLEL_REQUESTS
        await tasks.end(*asking)

    asyncio.run(scenario())
