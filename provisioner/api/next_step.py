"""What a person should do next, by the reason of `Ready`. Its message has the cause, and the fix where one is known."""

_AGAIN = "Correct that and apply again. Helm's log is in `kubectl bundle logs {name}`."
_WATCH = "Wait for it with `kubectl bundle status {name} --watch`."
_STEPS = {
    "UnpackFailed": "Check spec.source. It is fetched again by itself, or at once with `kubectl bundle retry {name}`.",
    "BundleLoadFailed": "Correct the files, or spec.provisionerClassName. `kubectl bundle diff -f FILE` tries a fix.",
    "InstallFailed": _AGAIN,
    "UpgradeFailed": _AGAIN,
    "UninstallFailed": "Remove that cause, and the deletion goes on. spec.deletionPolicy: Orphan ends it at once.",
    "ReconcileFailed": "Remove that cause; it is retried by itself. The log is in `kubectl bundle logs {name}`.",
    "Unhealthy": "Correct that, and it turns Ready by itself. `kubectl bundle status {name}` shows the objects.",
    "DependencyNotReady": "See what it waits for with `kubectl bundle graph`.",
    "DependencyCycle": "See the links with `kubectl bundle graph`.",
    "DependentsRemain": "Delete those bundles first; `kubectl bundle graph` shows the order.",
    "Suspended": "Go on with `kubectl bundle resume {name}`.",
}


def next_step(name: str, reason: str) -> str:
    """For a bundle that is not ready."""
    return _STEPS.get(reason, _WATCH).format(name=name)
