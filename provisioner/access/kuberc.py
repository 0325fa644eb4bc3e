"""Since kubectl 1.35, a user's kuberc may say which exec plugins a kubeconfig is allowed to run."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from provisioner.access import kubeconfig
from provisioner.access.errors import AccessError

_POLICY = "credentialPluginPolicy"


def check_allowed(command: str) -> None:
    if not (file := _file_with_a_policy()):
        return
    preferences = kubeconfig.read(file, kind="Preference")
    if (policy := preferences.get(_POLICY) or "AllowAll") == "AllowAll":
        return
    entries = preferences.get("credentialPluginAllowlist")
    if policy == "Allowlist" and isinstance(entries, list):
        names = [str(entry.get("command") or entry.get("name") or "") for entry in entries if isinstance(entry, dict)]
        if (shutil.which(command) or command) in (shutil.which(name) or name for name in names):
            return
    raise AccessError(f"the exec plugin {command} is not allowed by the {_POLICY} in {file}")


def _file_with_a_policy() -> Path | None:
    named = os.environ.get("KUBERC") or "~/.kube/kuberc"
    if named != "off" and os.environ.get("KUBECTL_KUBERC", "").lower() != "false":
        with suppress(OSError, RuntimeError):
            if _POLICY.encode() in (file := Path(named).expanduser()).read_bytes():
                return file
    return None
