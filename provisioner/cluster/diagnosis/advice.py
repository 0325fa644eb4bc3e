"""The fix, for causes where we know one. A cause that is not listed is reported all the same."""

import re

_FIXES = {
    r"serviceaccount \S+ not found": "create the ServiceAccount, or correct serviceAccountName",
    r"couldn't find key|references non-existent \w+ key": "add the key, or correct its name",
    r"(secret|configmap) \S+ not found": "create it in the pod's namespace, or correct its name",
    r"ErrImage|ImagePull|InvalidImageName": "check the image's name and tag, and imagePullSecrets",
    r"OOMKilled": "raise resources.limits.memory",
    r"exceeded quota": "lower the requests, or raise the ResourceQuota",
    r"violates PodSecurity": "tighten the securityContext, or relax the namespace's pod-security labels",
    r"cannot allocate all claims": "ask for less, or check `kubectl get resourceslices` for the driver's devices",
    r"Insufficient \S+": "lower resources.requests, or add a node",
    r"untolerated taint": "add a toleration, or remove the taint",
    r"didn't match Pod's node affinity": "correct nodeSelector or affinity, or label a node",
    r"no nodes available": "add a node",
    r"no storage class is set": "set storageClassName, or make a StorageClass the default",
    r"storageclass\S* \S+ not found": "create the StorageClass, or correct storageClassName",
    r"exited with code 0 ": "this container must keep running; use a Job for work that ends",
}


def fix_for(cause: str) -> str:
    return next((fix for pattern, fix in _FIXES.items() if re.search(pattern, cause)), "")
