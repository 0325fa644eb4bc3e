"""Flux may store a release outside the namespace of its objects, where neither stock Helm nor we look for it."""

import json
import shlex


def copy_command(release: str, storage_namespace: str, namespace: str) -> str:
    patch = json.dumps({"metadata": {"namespace": namespace, "resourceVersion": None}}, separators=(",", ":"))
    commands = [
        ["kubectl", "get", "secret", "-n", storage_namespace, "-l", f"owner=helm,name={release}", "-o", "json"],
        ["kubectl", "patch", "--local", "-f", "-", "--type", "merge", "-p", patch, "-o", "json"],
        ["kubectl", "create", "-f", "-"],
    ]
    return " | ".join(map(shlex.join, commands))
