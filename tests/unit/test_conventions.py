"""Custom resources, judged by the conventions that operators share."""

import random

import pytest

from provisioner.api.manifests import Ref
from provisioner.cluster.health import UNSEEN, State, judge

H, P, U = State.HEALTHY, State.PROGRESSING, State.UNHEALTHY
TOY = Ref("example.com/v1", "Toy", "shop", "one")
EARLY, LATE = {"lastTransitionTime": "2026-01-01T10:00:00Z"}, {"lastTransitionTime": "2026-01-01T11:00:00Z"}


def row(text, **more):
    """From `Type=Status Reason the message`."""
    claim, reason, message = [*text.split(" ", 2), "", ""][:3]
    kind, _, status = claim.partition("=")
    return {"type": kind, **({"status": status} if status else {}), "reason": reason, "message": message, **more}


def rows(*given):
    return {"conditions": [row(entry) if isinstance(entry, str) else entry for entry in given]}


def verdict(status, spec=None, **metadata):
    return judge(TOY, {"metadata": {"generation": 3, **metadata}, "spec": spec or {}, "status": status})


CONVENTIONS = {
    "silence": [({}, H), (None, H), (rows(), H), ({"url": "https://shop.example"}, H)],
    "a summary and its reason": [
        (rows("Ready=True"), H),
        (rows("Ready=False"), P),
        (rows("Ready=False Creating"), P),
        (rows("Ready=Unknown RevisionMissing"), P),
        (rows("Ready=False SecretSyncedError"), U),
        (rows("Ready=False ErrInitIssuer"), U),
        (rows("Ready=False SecretNotFound"), U),
        (rows("Ready=False Sad unable to reach the vault"), U),
        (rows("Ready=False Migrating Error: the checksum differs"), U),
        (rows("Ready=False Starting 0 failed, the last probe was refused"), P),
        (rows("Ready=False Sad no error so far"), P),
        (rows("Ready=False Sad the Secret token does not exist"), U),
        (rows("Ready=False Sad the Secret token does not exist yet"), P),
        (rows("Ready=False Creating the Secret token does not exist"), P),
        (rows("Ready=False Sad 401 Unauthorized"), U),
        (rows("Ready=False Sad version 3 is not supported"), U),
        (rows("Available=Degraded SomePodsNotReady"), P),
        (rows("example.com/app-ready=False CreateFailed"), U),
        (rows("ToyReady=False"), P),
        (rows({"type": "Ready", "status": False}), P),
    ],
    "polarity": [
        (rows("Degraded=False AsExpected", "Available=True"), H),
        (rows("Degraded=True", "Available=True"), U),
        (rows("Degraded=True Initializing"), P),
        (rows("NotReady=True Creating"), P),
        (rows("NotReady=True TimeoutException"), U),
        (rows("InvalidSpec=True"), U),
        (rows("ComparisonError"), U),
        (rows("NoErrors=True"), H),
        (rows("NotDegraded=True"), H),
        (rows("ConflictResolved=True"), H),
        (rows("DeadLetterSinkResolved=True"), H),
        (rows("UpdateAvailable=False", "Active=False", "Warning=True Storage"), H),
        (rows("Advertised=False AdvertiseError"), U),
        (rows("Migratable=False"), H),
        (rows("Available=True", "Migratable=False NotSupported"), H),
    ],
    "summaries outrank details": [
        (rows("Ready=True", "BackupSucceeded=False BackupFailed"), H),
        (rows("Ready=True", "Issuing=True"), H),
        (rows("Ready=True", "Synced=False ReconcileError"), U),
        (rows("Available=True", "MetricsReady=False"), H),
        (rows("Available=True", "AllReplicasReady=False"), P),
        (rows("Deployed=True", "MetricsReady=False DeployFailed"), U),
        (rows("MetricsReady=False"), P),
        (rows("MetricsReady=False NotEnabled"), H),
    ],
    "conditions whose type says little": [
        (rows("Active=False QueueDoesNotExist"), U),
        (rows("Progressing=False DatabaseNotFound"), U),
        (rows("Progressing=False NoChangesFound"), H),
        (rows("UpdateAvailable=False UpdateNotFound"), H),
        (rows("Available=True", "Monitoring=False DefinitionMissing"), H),
        (rows("Recoverable=True Sad access denied"), U),
        (rows("Synced=True", "Advisory=True Sad the name cannot be changed"), H),
        (rows("FailureDomainsReady=True"), H),
    ],
    "what is unknown": [
        (rows("Ready=True", "Healthy=Unknown"), H),
        (rows("Synced=True", "Healthy=Unknown"), P),
        (rows("AddressesAvailable=Unknown"), P),
        (rows("AddressesAvailable=Unknown", "PoolConflict=False"), H),
    ],
    "other shapes of conditions": [
        ({"conditions": [{"type": "Ready", "state": "False", "reason": "Failed"}]}, U),
        ({"conditions": [{"name": "Ready", "status": "False"}]}, P),
        ({"condition": row("Ready=False Failed")}, U),
        ({"memberConditions": [row("Ready=False Failed")]}, U),
        ({"previousConditions": [row("Ready=False Failed")]}, H),
        ({"conditions": [{"phase": "Pending"}, {"phase": "Failed"}]}, U),
        ({"conditions": [{"phase": "Failed"}, {"phase": "Succeeded"}]}, H),
        ({"conditions": [{"status": "False", "reason": "SyncFailed"}]}, U),
    ],
    "severity": [
        (rows(row("Ready=False Quota", severity="Error")), U),
        (rows(row("Ready=False DeletionFailed", severity="Info")), P),
        (rows(row("CacheReady=False", severity="Info")), H),
    ],
    "work under way": [
        (rows("Ready=True", "Reconciling=True"), P),
        (rows("Progressing=True NewReplicaSetAvailable"), H),
        (rows("Available=True", "Progressing=False ProgressDeadlineExceeded"), U),
        (rows("Ready=False DoesNotExist", "Issuing=True DoesNotExist"), P),
        (rows("Ready=False DoesNotExist", "Issuing=False Failed"), U),
        (rows("Ready=False TokenNotFound", "Reconciling=True ProgressingWithRetry"), U),
    ],
    "a history": [
        (rows("Ready=False Failed", "Ready=True"), H),
        (rows(row("Ready=False Failed", **LATE), row("Ready=True", **EARLY)), U),
        (rows(row("Failed=True", **EARLY), row("Running=True", **LATE)), H),
        (rows(row("Running=True", **EARLY), row("Failed=True", **LATE)), U),
        (rows(row("Degraded=True", **EARLY), row("Available=True", **LATE)), U),
    ],
    "parts": [
        ({"parents": [rows("Accepted=True"), rows("Accepted=True", "ResolvedRefs=True")]}, H),
        ({"parents": [rows("Accepted=True"), rows("Accepted=False NotAllowedByListeners")]}, U),
        ({"parents": [rows("Accepted=Unknown Pending")]}, P),
        ({**rows("Programmed=True"), "listeners": [rows("Conflicted=True")]}, U),
        (
            {
                "parents": [
                    rows(row("Accepted=False", observedGeneration=2)),
                    rows(row("Accepted=True", observedGeneration=3)),
                ]
            },
            H,
        ),
        ({"tasks": [{"state": "RUNNING"}, {"state": "FAILED"}]}, U),
        ({"phase": "Running", "steps": [{"phase": "Failed"}]}, H),
        ({"history": [{"phase": "Failed"}]}, H),
        ({"validationMessages": [{"level": "ERROR", "type": {"code": "X101"}}]}, U),
        ({"logging": {"level": "error"}}, H),
    ],
    "phases": [
        ({"phase": "Running"}, H),
        ({"phase": "Cluster in healthy state"}, H),
        ({"phase": "Streaming"}, H),
        ({"phase": "Setting up primary"}, P),
        ({"phase": "Failing over"}, P),
        ({"phase": "New"}, P),
        ({"currentState": "The keys are not set properly"}, P),
        ({"state": "in_progress"}, P),
        ({"phase": "PartiallyFailed"}, U),
        ({"status": "ERROR"}, U),
        ("Failed", U),
        ({"phase": "Unavailable", "message": "cannot list the bucket"}, U),
        ({"health": "red"}, U),
        ({"health": "red", "phase": "ApplyingChanges"}, P),
        ({"health": "yellow"}, H),
        ({"health": {"status": "Degraded"}}, U),
        ({"phase": "Ready", "storage": {"health": "HEALTH_ERR"}}, U),
        ({"updateStatus": "failed"}, U),
        ({"desiredState": "Failed"}, H),
        ({"robustness": "faulted"}, U),
        ({"components": {"api": "Failed"}}, U),
        ({"claimName": "broken", "policy": "Fail", "source": {"name": "failed"}}, H),
        ({"phase": "Scaling", **rows("Ready=True")}, H),
    ],
    "errors": [
        ({"error": "no such bucket"}, U),
        ({"error": {"message": "no such bucket"}, "readyToUse": False}, U),
        ({"validationErrors": ["no such bucket"]}, U),
        ({"failureMessage": "out of quota", "phase": "Running"}, U),
        ({"message": "failed to connect"}, U),
        ({"statusMsg": "failed to connect"}, U),
        ({"message": "it has recovered from error"}, H),
        ({"problems": ["no such bucket"], "problemsCount": 1}, U),
        ({"errmsg": "no such bucket"}, U),
        ({"registered": "False", "reason": "StrategyNotFound"}, U),
        ({"phase": "Creating", "message": "the StatefulSet was not found"}, P),
        ({"status": {"code": 500, "message": "internal error"}}, U),
        ({"error": "", "errors": [], "lastError": "none", "errorCount": 3, "onError": "Continue"}, H),
        ({"lastError": "no such bucket", "phase": "Ready"}, H),
    ],
    "flags and counts": [
        ({"ready": True}, H),
        ({"ready": False}, P),
        ({"state": "Completed", "passed": False}, P),
        ({"NoMatchingTargets": True}, U),
        ({"ignoreMissing": True}, H),
        ({"ready": "False", "message": "could not log in"}, U),
        ({"replicas": 3, "readyReplicas": 3}, H),
        ({"replicas": 3, "readyReplicas": 1, "phase": "Running"}, P),
        ({"replicas": 3}, H),
        ({"ready": "1/3"}, P),
        ({"readyWorkers": 1, "desiredWorkers": 3}, P),
        ({"readyMachineCount": 3, "machineCount": 3, "maxMachineCount": 9}, H),
        ({"availableAddresses": 1, "totalAddresses": 3}, H),
    ],
    "generations": [
        ({"observedGeneration": "2"}, P),
        ({"observedGeneration": "3"}, H),
        ({"observedGeneration": "7bcdbf7bd9"}, H),
        ({"observedGeneration": "8575574967"}, H),
        (rows(row("Accepted=True", observedGeneration=2)), P),
        ({"observedGeneration": 2, **rows("Ready=False Failed")}, P),
        ({"observedGeneration": -1, **rows(row("Ready=False Failed", observedGeneration=3))}, U),
    ],
    "rest": [
        (rows("Ready=False", "Paused=True"), H),
        (rows("Ready=False", "BackupDisabled=True"), P),
        (rows("Ready=True", "Synced=False ReconcilePaused"), H),
        ({"printableStatus": "Stopped", **rows("Ready=False VMINotExists")}, H),
        ({"state": "UpgradePending", **rows("PlanPending=True RequiresApproval")}, H),
        (rows("Paused=True", "Degraded=True"), U),
    ],
    "runs": [
        (rows("Succeeded=Unknown Running"), P),
        (rows("Succeeded=True"), H),
        (rows("Succeeded=False ItsOver"), U),
        ({"phase": "Succeeded", **rows("Ready=False")}, H),
        ({"phase": "Failed", **rows("Completed=True")}, U),
        ({"phase": "Done", "result": "ERROR", **rows("Ready=True")}, U),
        ({"phase": "Done", "result": "NON-COMPLIANT"}, H),
    ],
}


@pytest.mark.parametrize(
    ("status", "state"),
    [pytest.param(*case, id=f"{name} {at}") for name, cases in CONVENTIONS.items() for at, case in enumerate(cases)],
)
def test_a_convention(status, state):
    assert verdict(status).state is state


def test_the_detail_is_the_operators_own_words_and_says_where_they_are():
    assert (
        verdict(rows("Ready=False", "Synced=False Denied by\nthe vault")).detail
        == "Synced is False: Denied: by the vault"
    )
    parent = {"parentRef": {"name": "edge"}, **rows("ResolvedRefs=False BackendNotFound no Service web")}
    assert (
        verdict({"parents": [parent]}).detail == "parents[edge]: ResolvedRefs is False: BackendNotFound: no Service web"
    )
    assert verdict({"phase": "Failed", "message": "no disk"}).detail == "phase is Failed: no disk"
    assert len(verdict({"error": "x" * 100_000}).detail) <= 1000


def test_a_fault_that_the_summary_outranks_is_still_told():
    assert "BackupFailed" in verdict(rows("Ready=True", "Archiving=False BackupFailed")).note


def test_what_the_user_paused_waits_as_designed_and_says_so():
    stale = {"observedGeneration": 2, **rows("Ready=False")}
    assert verdict(stale) is UNSEEN
    for paused in (verdict(stale, {"suspend": True}), verdict(stale, annotations={"example.com/paused": "true"})):
        assert paused.state is H and "paused" in paused.note
    assert verdict(rows("Available=False"), {"replicas": 0}).state is H


def test_the_generation_means_nothing_where_each_status_makes_a_new_one():
    writer = {"manager": "operator", "fieldsV1": {"f:status": {}}}
    assert verdict({"observedGeneration": 2}, managedFields=[writer]).state is H
    assert verdict({"observedGeneration": 2}, managedFields=[{**writer, "subresource": "status"}]) is UNSEEN


def test_a_huge_status_is_read_only_in_part():
    nodes = [rows(*(f"Disk{at}Ready=True" for at in range(90)))] * 100
    assert verdict({"nodes": [rows("Accepted=False"), *nodes]}).state is U
    assert verdict({"nodes": [*nodes, rows("Accepted=False")]}).state is H


def test_no_shape_of_status_raises():
    chance = random.Random(1)
    keys = [
        "conditions",
        "type",
        "status",
        "reason",
        "message",
        "severity",
        "phase",
        "health",
        "error",
        "errors",
        "ready",
        "replicas",
        "readyReplicas",
    ]
    keys += ["observedGeneration", "lastTransitionTime", "level", "name", "parentRef", "failedItems", "paused", "", "/"]
    keys += ["state", "condition", "memberConditions", "result", "readyNodes", "nodes", "msg", "failed"]
    leaves = [
        None,
        True,
        False,
        0,
        -1,
        2.5,
        10**30,
        "",
        "Ready",
        "False",
        "True",
        "Not",
        "Toy",
        "error",
        "²",
        "1/0",
        "\ud800",
        "a.",
    ]

    def anything(depth):
        shape = chance.random() if depth else 1
        if shape < 0.45:
            return {chance.choice(keys): anything(depth - 1) for _ in range(chance.randrange(6))}
        if shape < 0.6:
            return [anything(depth - 1) for _ in range(chance.randrange(4))]
        return chance.choice(leaves)

    for _ in range(1500):
        condition = {key: anything(1) for key in keys[1:6]} | {"type": chance.choice(leaves)}
        for status in (anything(4), {"conditions": [condition, anything(2)]}):
            assert verdict(status, anything(2)).state in State
