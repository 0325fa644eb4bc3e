"""`status.resolvedSource`. `kubectl bundle --help` imports this, so it must not import pydantic."""

from provisioner.api.names import Object

VERIFY_FIELD = "source.verify"  # The message of `Unpacked` starts with it when a signature or a key does not pass.


def revision_of(resolved: Object) -> str:
    """The commit, the chart's version or the image's digest, in full. Other sources have none."""
    pinned = resolved.get(resolved.get("type", ""), {})
    match resolved.get("type"):
        case "git":
            return str(pinned.get("ref", {}).get("commit", ""))
        case "helm":
            return str(pinned.get("version", ""))
        case "image":
            return str(pinned.get("ref", "")).rpartition("@")[2]
    return ""
