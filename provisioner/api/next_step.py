"""What a person should do next, by the reason of `Ready`. Its message has the cause, and the fix where one is known."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Step:
    words: str
    command: str = ""  # Apart from the words, so that a terminal can show it unwrapped.

    def __str__(self) -> str:
        return f"{self.words} {self.command}".rstrip()


_AGAIN = "Correct that and apply again. For Helm's log:", "logs {name}"
_WATCH = "Wait for it:", "status {name} --watch"
_STEPS = {
    "UnpackFailed": ("Check spec.source. It is fetched again by itself, or at once with:", "retry {name}"),
    "BundleLoadFailed": ("Correct the files, or spec.provisionerClassName. To try a fix:", "diff -f FILE"),
    "InstallFailed": _AGAIN,
    "UpgradeFailed": _AGAIN,
    "UninstallFailed": (
        "Remove that cause, and the deletion goes on. spec.deletionPolicy: Orphan ends it at once.",
        "",
    ),
    "ReconcileFailed": ("Remove that cause; it is retried by itself. For the log:", "logs {name}"),
    "Unhealthy": ("Correct that, and it turns Ready by itself. For the objects:", "status {name}"),
    "DependencyNotReady": ("See what it waits for:", "graph"),
    "DependencyCycle": ("See the links:", "graph"),
    "DependentsRemain": ("Delete those bundles first. For the order:", "graph"),
    "RolledBack": ("Correct the source or the values. Then change the spec, or go on with:", "resume {name}"),
    "RollbackFailed": ("Remove that cause, go to another revision, or end the hold with:", "resume {name}"),
    "AwaitingApproval": ("Read the plan. To carry it out:", "approve {name}"),
    "StillInUse": ("End what still uses it, and the deletion goes on.", ""),
    "Suspended": ("To go on:", "resume {name}"),
}


def next_step(name: str, reason: str) -> Step:
    """For a bundle that is not ready."""
    words, arguments = _STEPS.get(reason, _WATCH)
    return Step(words, arguments and f"kubectl bundle {arguments.format(name=name)}")
