import pytest

from provisioner.api.backoff import Backoff
from provisioner.api.names import OWNER_NAME
from provisioner.api.plan import Action, Patience, plan, plan_removal, wanted_digest
from provisioner.api.release import DIGEST, REVISION, Release, Revision
from provisioner.api.values import Layer


def release(*statuses, digest="new", by_person=False, owner="app"):
    def labels(number):
        return {OWNER_NAME: owner, DIGEST: digest, REVISION: str(number - by_person)}

    return Release("app", tuple(Revision(n, each, labels(n), 1000, "1") for n, each in enumerate(statuses, 1)))


@pytest.mark.parametrize(
    ("found", "now", "action", "removal"),
    [
        (None, 1000, Action.INSTALL, Action.NONE),
        (release("deployed"), 1000, Action.NONE, Action.UNINSTALL),
        (release("deployed", digest="old"), 1000, Action.UPGRADE, Action.UNINSTALL),
        (release("superseded", "deployed", by_person=True), 1000, Action.UPGRADE, Action.UNINSTALL),
        (release("deployed", "failed"), 1000, Action.UPGRADE, Action.UNINSTALL),
        (release("failed", "failed"), 1000, Action.REINSTALL, Action.UNINSTALL),
        (release("superseded", "uninstalled"), 1000, Action.REINSTALL, Action.UNINSTALL),
        (release("pending-install"), 1000, Action.UNLOCK, Action.UNINSTALL),
        (release("deployed", "pending-upgrade", by_person=True), 1299, Action.WAIT, Action.WAIT),
        (release("deployed", "pending-upgrade", by_person=True), 1300, Action.UNLOCK, Action.UNINSTALL),
        (release("uninstalling"), 1000, Action.WAIT, Action.UNINSTALL),
        (release("pending-install", owner=None), 9999, Action.REFUSE, Action.REFUSE),
    ],
)
def test_the_table(found, now, action, removal):
    assert (plan("new", found, Patience(300, now)), plan_removal(found, Patience(300, now))) == (action, removal)


def test_the_stored_digest_is_still_format_1():
    assert wanted_digest("sha256:abc", [Layer("any", "a: 1")]) == "4a8b81f64b62f9ab23f2f710c4b03bec76846be0f909838b"


def test_backoff_doubles_to_its_limit_and_forgets_on_new_input():
    backoff = Backoff(first=2, longest=10)
    assert [backoff.failed(0, "a") for _ in range(5)] == [2, 4, 8, 10, 10]
    assert (backoff.remaining(3, "a"), backoff.remaining(3, "b")) == (7, 0)
    assert backoff.failed(0, "b") == 2
