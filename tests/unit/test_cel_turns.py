import asyncio

from provisioner.cluster.cel import Cel


def test_a_bundle_with_many_gates_has_one_question_ahead_of_another_bundles():
    async def scenario():
        common, answered = Cel(), []

        async def ask(cel, name):
            assert await cel.evaluate("object.a == 1", {"a": 1}) is True
            answered.append(name)

        busy = common.for_a_bundle()
        await asyncio.gather(*(ask(busy, "busy") for _ in range(50)), ask(common.for_a_bundle(), "other"))
        await common.close()
        assert answered.index("other") <= 1

    asyncio.run(scenario())
