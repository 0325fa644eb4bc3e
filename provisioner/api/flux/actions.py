"""Flux has settings for each of Helm's actions, and we have one set. Those of the upgrade win, as it comes next."""

import re

from provisioner.api.flux.fields import Fields, without_empty
from provisioner.api.names import Object

_CRDS = "what is in crds/ is always created and updated, behind a safety check"
# Switches that we do not have, by action.
_LOST = {
    "disableOpenAPIValidation": (("install", "upgrade"), "objects are always validated"),
    "disableSchemaValidation": (("install", "upgrade"), "values.schema.json always applies"),
    "disableTakeOwnership": (("install", "upgrade"), "remove spec.adopt after the move, and nothing is taken over"),
    "disableWaitForJobs": (("install", "upgrade", "rollback"), "helm.wait also waits for Jobs"),
    "skipCRDs": (("install",), _CRDS),
    "replace": (("install",), "a release that was uninstalled is always installed anew"),
    "force": (("upgrade", "rollback"), "list in helm.recreate what may be replaced"),
    "preserveValues": (("upgrade",), "`kubectl bundle migrate` writes the release's values into the spec"),
    "cleanupOnFail": (("upgrade", "rollback"), "what a failed revision made is pruned by the next good one"),
    "recreate": (("rollback",), ""),
    "keepHistory": (("uninstall",), "a deletion takes the history too"),
}


def convert(spec: Fields) -> Object:
    install, upgrade, rollback, uninstall, test = map(spec.at, ("install", "upgrade", "rollback", "uninstall", "test"))
    for key, (actions, advice) in _LOST.items():
        for action in actions:
            spec.at(action).lose(key, advice, unless=False)
    if install.choice("crds", "Create", "CreateReplace", "Skip") == "Skip":
        install.lose("crds", _CRDS)
    upgrade.lose("crds", _CRDS, unless="CreateReplace")
    upgrade.lose("chartNameChangeStrategy", "a chart of another name is an upgrade", unless="InPlaceUpdate")
    uninstall.lose("deletionPropagation", unless="background")
    spec.at("waitStrategy").lose("name", "Helm waits in its own default way", unless="poller")
    is_tested = test.get("enable", False)
    if is_tested:
        test.lose("ignoreFailures", "a failed test keeps the bundle from being Ready", unless=False)
        test.lose("filters", "every test runs")
    else:
        test.skip("ignoreFailures", "filters", "timeout")
    helm = {
        "wait": not _switch("disableWait", upgrade, [install], [rollback, uninstall]),
        "test": is_tested,
        "disableHooks": _switch("disableHooks", upgrade, [install, rollback, uninstall], []),
        "historyLimit": max(spec.get("maxHistory", 0), 0) if spec.body.get("maxHistory") is not None else None,
        "serverSide": _server_side(install, upgrade, rollback),
    }
    return {
        "createNamespace": install.get("createNamespace", False),
        "timeout": _timeout(spec, [install, upgrade, rollback, uninstall, *([test] if is_tested else [])]),
        "onFailure": _on_failure(install, upgrade),
        "helm": without_empty(helm),
    }


def duration(fields: Fields, key: str) -> str:
    """As the CRD takes it."""
    seconds, text = fields.duration(key) or (1, "")
    if seconds < 1:
        fields.lose(key, "the least is 1s, so the default applies")
        return ""
    is_long = len(text) > 32 or re.search(r"(?<![.\d])\d{6}", text)
    return f"{min(int(seconds // 3600), 99999)}h{int(seconds % 3600)}s" if is_long else text


def _switch(key: str, upgrade: Fields, always: list[Fields], if_set: list[Fields]) -> bool:
    chosen = upgrade.get(key, False)
    for action in always + [action for action in if_set if key in action.body]:
        if action.get(key, False) != chosen:
            action.note(key, f"is {str(not chosen).lower()}, which is not carried over; spec.upgrade's counts for all")
    return chosen


def _server_side(install: Fields, upgrade: Fields, rollback: Fields) -> str:
    mode = upgrade.choice("serverSideApply", "auto", "enabled", "disabled")
    on_server = install.get("serverSideApply", mode != "disabled")
    if rollback.choice("serverSideApply", "auto", "enabled", "disabled") not in ("auto", mode):
        rollback.lose("serverSideApply", "spec.upgrade's counts for all")
    if mode != "auto" and on_server != (mode == "enabled"):
        install.note("serverSideApply", "is not carried over; spec.upgrade's counts for all")
    return {"enabled": "Always", "disabled": "Never", "auto": "" if on_server else "Never"}[mode]


def _timeout(spec: Fields, actions: list[Fields]) -> str:
    """The longest, so that nothing fails that had time enough in Flux. The install and the upgrade come first."""
    default = spec.duration("timeout") or (300, "")
    own = [(action, found[0]) for action in actions if (found := action.duration("timeout"))]
    is_overridden = all(action.duration("timeout") for action in actions[:2])
    longest, seconds = max(own if is_overridden else [(spec, default[0]), *own], key=lambda pair: pair[1])
    for fields, its_seconds in [*own, *([(spec, default[0])] if default[1] else [])]:
        if its_seconds != seconds:
            fields.lose("timeout", "a bundle has one timeout, which is the longest of them")
    return duration(longest, "timeout")


def _on_failure(install: Fields, upgrade: Fields) -> str:
    for action in (install, upgrade):
        action.at("strategy").lose("retryInterval", "a failure is retried after 2 s, doubling up to 5 minutes")
        action.at("remediation").lose("ignoreTestFailures", "a failed test always counts", unless=False)
    install.at("strategy").choice("name", "RemediateOnFailure", "RetryOnFailure")
    for key in ("retries", "remediateLastFailure"):
        install.at("remediation").lose(key, "a failed install is retried without end, and never uninstalled", unless=0)
    remediation = upgrade.at("remediation")
    retries = remediation.get("retries", 0)
    remediation.lose("strategy", "a failed upgrade is never uninstalled", unless="rollback")
    is_remedied = remediation.get("remediateLastFailure", retries != 0)
    only_retries = upgrade.at("strategy").choice("name", "RemediateOnFailure", "RetryOnFailure") == "RetryOnFailure"
    if only_retries or not is_remedied:
        remediation.lose("retries", "a failed upgrade is retried without end", unless=0)
        return ""
    remediation.lose("retries", "a failed upgrade is rolled back once, and then waits for a change", unless=0)
    return "Rollback"
