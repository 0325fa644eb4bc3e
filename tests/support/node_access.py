"""Getting things onto a sandbox's node, which has no route out."""

import ctypes
import json
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from provisioner.sandbox import relay
from provisioner.sandbox.layout import CONTAINERD_SOCKET
from tests.support import released

_WRITE_IMAGE = """
import sys
from pathlib import Path
from provisioner.sandbox import debian, images, oci
image = images.build(debian.packages(), Path(sys.argv[1]), progress=False)[-1]
oci.write_archive(sys.stdout.buffer, [oci.Image(sys.argv[2] or image.name, image.layers, image.config)])
"""


def lend_port(sandbox, port):
    """The node and its pods then reach this one port of the host's loopback, at any of the node's addresses."""

    def listen():
        with Path(f"/proc/{sandbox.node.pid}/ns/net").open() as network:
            assert ctypes.CDLL(None).setns(network.fileno(), 0) == 0
        return socket.create_server(("0.0.0.0", port))

    with ThreadPoolExecutor(1) as thread:  # A thread of its own, since that stays in the node's network.
        listener = thread.submit(listen).result()
    threading.Thread(target=relay.serve, args=(listener,), daemon=True).start()


def import_released_image(sandbox, folder, name=""):
    """The last release's code, as its own sandbox packed it. Without a name, it replaces the node's image."""
    with subprocess.Popen([*released.python(), "-c", _WRITE_IMAGE, folder, name], stdout=subprocess.PIPE) as archive:
        _ctr(sandbox, "images", "import", "-", stdin=archive.stdout)


def runtime_spec(pod):
    """The OCI spec that containerd runs the pod's first container with."""
    container = pod.body()["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://")
    return json.loads(_ctr(pod.api.sandbox, "containers", "info", "--spec", container))


def _ctr(sandbox, *arguments, **options):
    address = f"--address=/proc/{sandbox.node.pid}/root{CONTAINERD_SOCKET}"
    program = f"{sandbox.node.files.tools}/usr/bin/ctr"
    return subprocess.check_output([program, address, "--namespace=k8s.io", *arguments], **options)
