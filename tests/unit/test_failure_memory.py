"""When a failure is over, played out on a clock of the test's own."""

import math
from dataclasses import replace

import pytest

from provisioner.api.failures import Stage
from provisioner.api.manifests import Ref
from provisioner.cluster.diagnosis import report, waits
from provisioner.cluster.diagnosis.finding import Cause, Finding, Progress
from provisioner.cluster.diagnosis.memory import CAUSE_BYTES, MOST_STORED, Memory, only_awaits_proof
from provisioner.cluster.health import State

WEB, JOB = Ref("apps/v1", "Deployment", "n", "web"), Ref("batch/v1", "Job", "n", "migrate")
CRASH = Cause("it crashed", crashed=True, stage=Stage.RUNNING, proof=140)
NO_IMAGE = Cause("no image", stage=Stage.STARTING)
GAVE_UP = {"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}


def web(image="a", **annotations):
    template = {"metadata": {"annotations": annotations}, "spec": {"containers": [{"image": image}]}}
    return {"metadata": {"uid": "u", "resourceVersion": "1"}, "spec": {"template": template}}


def job(*conditions, uid="u"):
    return {"metadata": {"uid": uid, "resourceVersion": "1"}, "spec": {}, "status": {"conditions": list(conditions)}}


def pod(cause=None, stage=Stage.SERVING, since=math.inf):
    state = State.UNHEALTHY if cause else State.HEALTHY if since < math.inf else State.PROGRESSING
    return Finding(Ref("v1", "Pod", "n", "p"), state, cause=cause, progress=Progress(stage, since, since))


def owner(*pods, ref=WEB, state=State.HEALTHY):
    return Finding(ref, max([state, *(child.state for child in pods)]), children=pods)


def said(finding):
    return [line.subject + line.cause.text for line in report.lines([finding], 0)]


def after(*pods):
    memory = Memory()
    memory.weigh(owner(*pods), web(), 0)
    return memory


@pytest.mark.parametrize("restarted", [False, True])
def test_a_crash_is_over_when_the_next_pod_has_run_for_long_enough(restarted):
    memory = after(pod(CRASH))
    memory = Memory(memory.failures) if restarted else memory
    assert memory.weigh(owner(state=State.PROGRESSING), web(), 5000).state is State.UNHEALTHY
    recalled = memory.weigh(owner(pod(since=6000)), web(), 6139)
    assert said(recalled) == [f"{WEB}: pod p: it crashed; this is over once the pods have run well for 2m20s"]
    assert report.next_look([recalled], 6139) == 1
    assert memory.weigh(owner(pod(since=6000)), web(), 6140).state is State.HEALTHY
    assert memory.failures == ()


def test_the_pods_that_never_failed_prove_nothing_and_added_ones_need_not():
    memory, sound = after(pod(since=-999), pod(CRASH)), pod(since=-999)
    assert memory.weigh(owner(sound, state=State.PROGRESSING), web(), 500).state is State.UNHEALTHY
    assert memory.weigh(owner(sound, pod(since=500)), web(), 600).state is State.UNHEALTHY
    assert memory.weigh(owner(sound, pod(since=500), pod(since=640)), web(), 650).state is State.HEALTHY


@pytest.mark.parametrize(
    ("live", "state"),
    [(web("b"), State.HEALTHY), (web(**{"kubectl.kubernetes.io/restartedAt": "now"}), State.UNHEALTHY)],
    ids=["a new template", "rollout restart"],
)
def test_only_a_different_template_begins_afresh(live, state):
    assert after(pod(CRASH)).weigh(owner(pod(since=1)), live, 2).state is state


@pytest.mark.parametrize("cause", [CRASH, NO_IMAGE])
def test_scaling_to_zero_ends_a_failure(cause):
    assert after(pod(cause)).weigh(owner(), web(), 1e9).state is State.HEALTHY


def test_pods_that_may_not_be_read_are_not_taken_for_none():
    memory = after(pod(CRASH))
    assert memory.weigh(owner(), web(), 1000, is_blind=True).state is State.UNHEALTHY
    assert memory.weigh(owner(), web(), 1140, is_blind=True).state is State.HEALTHY


def test_a_failure_to_start_is_over_when_a_pod_gets_further():
    memory = after(pod(NO_IMAGE, Stage.STARTING))
    for stage in (Stage.SCHEDULING, Stage.STARTING):
        assert memory.weigh(owner(pod(stage=stage)), web(), 1).state is State.UNHEALTHY
    assert memory.weigh(owner(pod(stage=Stage.RUNNING)), web(), 2).state is State.PROGRESSING


def test_what_is_not_yet_certain_or_belongs_to_an_old_template_is_not_remembered():
    assert after(pod(replace(NO_IMAGE, certain_at=5))).failures == ()
    assert after(replace(pod(CRASH), is_outdated=True)).failures == ()


def test_a_probe_that_fails_again_must_pass_for_longer():
    flap = pod(Cause("probe failed", stage=Stage.SERVING, proof=30))
    memory = after(flap)
    assert memory.weigh(owner(pod(since=10)), web(), 40).state is State.HEALTHY
    memory.weigh(owner(flap), web(), 110)
    assert memory.failures[0].proof_seconds == 200


def test_what_is_stored_is_bounded():
    memory = Memory()
    for number in range(MOST_STORED + 5):
        memory.weigh(owner(pod(replace(CRASH, text="é" * 9000)), ref=replace(WEB, name=f"w{number}")), web(), 0)
    assert len(memory.failures) == MOST_STORED
    assert len(memory.failures[0].cause.encode()) <= CAUSE_BYTES


def trying():
    memory = Memory(revision=1)
    finding = owner(*waits.with_retries(job(), [pod(CRASH)]), ref=JOB)
    assert memory.weigh(finding, job(), 0).state is State.PROGRESSING
    assert memory.failures == ()
    return memory


def test_a_job_that_gave_up_keeps_its_last_try_until_another_revision():
    memory, gone = trying(), owner(ref=JOB)
    failed = memory.weigh(owner(ref=JOB, state=State.UNHEALTHY), job(GAVE_UP), 1)
    assert said(failed) == [f"{JOB}: pod p: it crashed; BackoffLimitExceeded"]
    assert "it crashed; the Job has since been removed" in Memory(memory.failures, 1).weigh(gone, None, 2).detail
    assert Memory(memory.failures, 2).weigh(gone, None, 2) == gone


def test_a_job_that_failed_and_went_at_once_keeps_its_last_try():
    gone = Finding(JOB, State.UNHEALTHY, cause=Cause("BackoffLimitExceeded", stage=Stage.FINISHED))
    assert trying().weigh(gone, None, 1).detail.startswith("pod p: it crashed; ")


def test_a_failed_try_is_nothing_once_the_job_has_completed_or_gone():
    done = owner(ref=JOB)
    assert trying().weigh(done, job({"type": "Complete", "status": "True"}), 1) == done
    assert trying().weigh(done, None, 1) == done


def test_a_job_is_not_blamed_on_what_it_got_past():
    memory = Memory(revision=1)
    memory.weigh(owner(pod(NO_IMAGE, Stage.STARTING), ref=JOB), job(), 0)
    memory.weigh(owner(pod(stage=Stage.RUNNING), ref=JOB), job(), 1)
    failed = memory.weigh(owner(ref=JOB, state=State.UNHEALTHY), job(GAVE_UP | {"reason": "DeadlineExceeded"}), 2)
    assert said(failed) == [f"{JOB}: DeadlineExceeded"]
    assert [failure.cause for failure in memory.failures] == ["DeadlineExceeded"]


def test_a_revision_answers_only_for_what_is_wrong_now_or_crashed_in_its_time():
    restarted_at_100 = owner(pod(replace(CRASH, expires_at=240)))
    assert only_awaits_proof([restarted_at_100], since=101)
    assert not only_awaits_proof([restarted_at_100], since=99)
    assert not only_awaits_proof([owner(pod(CRASH))], since=101)
    assert not only_awaits_proof([restarted_at_100, owner(state=State.PROGRESSING)], since=101)
