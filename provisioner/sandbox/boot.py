"""Makes the node's namespaces and is their first process. When that ends, the kernel ends all the others."""

import os
import resource
import socket
import subprocess
import sys
import threading
from pathlib import Path

from provisioner.sandbox import cgroups, debian, linux, mounts, relay
from provisioner.sandbox.layout import BRIDGE, NODE_ADDRESS, NODE_NAME, POD_RANGE, SERVICE_RANGE, TOOLS, NodeFiles


def boot(sandbox: Path, files: NodeFiles, api_port: int) -> None:
    os.umask(0o022)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    listener = socket.create_server(("127.0.0.1", api_port), backlog=1024)
    hierarchies = cgroups.hierarchies()
    groups = cgroups.create_and_join(files.cgroups)
    linux.unshare()
    if cgroups.is_v2():
        cgroups.delegate(groups[0])
    if child := os.fork():
        listener.close()
        os.waitpid(child, 0)
        return
    linux.die_with_parent()
    files.init_pid.write_text(str(Path("/proc/self").readlink()))  # /proc is still the host's.
    mounts.arrange(sandbox, files, hierarchies)
    _network()
    threading.Thread(target=relay.serve, args=(listener,), daemon=True).start()
    _supervise(files)


def _network() -> None:
    """One bridge and no default route."""
    socket.sethostname(NODE_NAME)
    for command in (
        "link set lo up",
        f"link add {BRIDGE} type bridge",
        f"link set {BRIDGE} address 02:00:00:00:00:01",  # Otherwise it changes as pods come and go.
        f"address add {NODE_ADDRESS}/{POD_RANGE.partition('/')[2]} dev {BRIDGE}",
        f"link set {BRIDGE} up",
        f"route add {SERVICE_RANGE} dev {BRIDGE}",
    ):
        subprocess.run([debian.busybox(TOOLS), "ip", *command.split()], check=True)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def _supervise(files: NodeFiles) -> None:
    # Without the host's proxy settings, which would divert the API server's calls to the kubelet and to webhooks.
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    argv = [sys.executable, "-m", "provisioner.sandbox.supervisor", str(files.services), "--nested"]
    supervisor = subprocess.Popen(argv, env={**environment, "TMPDIR": "/tmp"}, cwd="/")
    while os.wait()[0] != supervisor.pid:  # The first process inherits every orphan, such as containerd's shims.
        pass


if __name__ == "__main__":
    node_files = NodeFiles(Path(sys.argv[2]))
    with node_files.failure.open("a") as failure:  # Opened before its folder can turn read-only.
        try:
            boot(Path(sys.argv[1]), node_files, int(sys.argv[3]))
        except Exception as error:
            print(error, file=failure)
            raise
