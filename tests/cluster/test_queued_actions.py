"""An action that waits for a slot does not start once it is no longer wanted."""

import pytest

from tests.support import git, registry, signing
from tests.support.charts import CONFIG, chart, hook, marker
from tests.support.controller import Holds
from tests.support.waiting import eventually


@pytest.fixture
def holds(process):
    return Holds(process.folder)


@pytest.fixture
def controller(process, holds):
    return process.ensure(flags=("--concurrency=1", "--shutdown-grace=2m"), before_helm=holds.script)


@pytest.fixture(params=["rollback", "test"])
def verb(request):
    return request.param


@pytest.fixture
def free_the_slot(new_bundle, bundle, controller, holds, verb):
    """Queue the verb for `bundle` behind another bundle's install. The function lets that install go on."""
    blocker = holds.hold(new_bundle())
    if verb == "rollback":
        bundle.apply(chart(CONFIG, hook("post-upgrade")), onFailure="Rollback").wait("Ready")
        bundle.apply(values={"greeting": "new"})
    else:
        bundle.apply(chart(CONFIG, hook("post-install"), marker("test")), helm={"test": True})
    bundle.running_hook()  # A Helm that waits for a hook gives its slot up.
    blocker.apply(chart(CONFIG))
    eventually(lambda: controller.helm_calls(blocker.name))
    if verb == "rollback":
        bundle.end_hook(phase="Failed")
        eventually(lambda: "rollback" in bundle.status())
    else:
        bundle.end_hook()
        bundle.wait("Healthy", "False", "Progressing", "tests")
    assert verb not in verbs(controller, bundle), "the slot was not held"

    def free():
        holds.release(blocker)
        blocker.installed()

    return free


def verbs(controller, bundle):
    return [verb for _, verb in controller.helm_calls(bundle.name)]


def test_it_does_not_start_after_a_suspension(bundle, controller, verb, free_the_slot):
    bundle.apply(suspend=True)
    free_the_slot()
    eventually(lambda: bundle.status()["observedGeneration"] == bundle.body()["metadata"]["generation"])
    assert verb not in verbs(controller, bundle)


def test_it_does_not_start_after_a_deletion(bundle, controller, verb, free_the_slot):
    bundle.delete()
    free_the_slot()
    bundle.gone()
    assert verb not in verbs(controller, bundle)
    assert bundle.revisions() == {}


def test_content_is_not_installed_after_its_key_was_removed(api, new_bundle, bundle, controller, holds, tmp_path):
    ada, eve, repository = signing.Ssh(tmp_path, "ada"), signing.Ssh(tmp_path, "eve"), git.Repository(tmp_path / "app")
    signing.commit(repository, ada, chart(CONFIG))
    keys = registry.secret(api, bundle.name, {"key": ada.public().decode()})
    with git.GitWeb(tmp_path) as server:
        source = signing.verified(git.source(server.publish(repository)), git=keys)
        witness = new_bundle().apply(source=source)
        witness.wait("Ready")
        blocker = holds.hold(new_bundle()).apply(chart(CONFIG))
        eventually(lambda: controller.helm_calls(blocker.name))
        bundle.apply(source=source).wait("Unpacked")
        registry.secret(api, keys, {"key": eve.public().decode()})
        witness.wait("Unpacked", "False")  # So the controller has seen the change.
        holds.release(blocker)
        bundle.wait("Unpacked", "False", saying="not in the Secret")
    assert bundle.revisions() == {}


def test_after_sigterm_it_is_left_to_the_next_controller(bundle, controller, verb, free_the_slot):
    stops = controller.text().count("Controller stopping")
    controller.process.terminate()
    eventually(lambda: controller.text().count("Controller stopping") > stops)
    free_the_slot()
    assert controller.process.wait(60) == 0
    assert verb not in verbs(controller, bundle)

    controller.restart()
    eventually(lambda: f"{verb.title()}Succeeded" in bundle.event_reasons())
    assert verbs(controller, bundle).count(verb) == 1


def test_a_line_longer_than_the_slots_allow_is_served_and_heeds_a_suspension(new_bundle, controller, holds):
    blocker = holds.hold(new_bundle())
    blocker.apply(chart(CONFIG))
    eventually(lambda: controller.helm_calls(blocker.name))
    *others, last = [new_bundle().apply(chart(CONFIG)) for _ in range(12)]
    eventually(lambda: "provisioner_queue_depth 13.0" in controller.metrics())
    last.apply(suspend=True).wait("Ready", "False", "Suspended")
    holds.release(blocker)
    for bundle in others:
        bundle.wait("Ready")
    assert [verbs(controller, bundle) for bundle in [*others, last]] == [["install"]] * 11 + [[]]


def test_a_suspension_takes_back_what_was_said_of_a_queued_upgrade(new_bundle, bundle, controller, holds):
    bundle.apply(chart(CONFIG)).wait("Ready")
    blocker = holds.hold(new_bundle()).apply(chart(CONFIG))
    eventually(lambda: controller.helm_calls(blocker.name))
    bundle.apply(values={"greeting": "new"}).wait("Installed", "Unknown", "Upgrading")
    controller.kill()  # That pass is over without a last word, as for a bundle in the waiting room.
    holds.release(blocker)
    bundle.apply(suspend=True)
    controller.restart()
    bundle.wait("Healthy", timeout=20)
    installed = bundle.condition("Installed")
    assert (installed["status"], "revision 1," in installed["message"]) == ("True", True)
    assert installed["observedGeneration"] < 2, "the second spec was never installed"
