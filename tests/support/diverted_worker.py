"""The notification worker, with every HTTP request sent to the loopback address in its argument instead.

Slack, Discord and Telegram have fixed addresses. Nothing but loopback can be reached from here. It also has a plugin,
`later://`, that stands for one in a later Apprise and does whatever its host names.
"""

import ctypes
import os
import socket
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

from requests.adapters import HTTPAdapter

from provisioner.notify import worker

DEEDS = {
    "nothing": lambda path: None,
    "read": lambda path: Path(path).read_text(),
    "write": lambda path: Path(path + ".new").write_text("x"),
    "remove": os.unlink,
    "list": lambda path: list(Path(path).parent.iterdir()),
    "run": lambda path: subprocess.run(["/usr/bin/touch", path + ".new"]),
    "shell": lambda path: os.system(f"touch {path}.new"),
    "socket": lambda path: socket.socket(socket.AF_UNIX).connect(path + ".sock"),
    "key": lambda path: ssl.create_default_context().load_cert_chain(path),
    "ca": lambda path: ssl.create_default_context(cafile=path),
    "library": lambda path: ctypes.CDLL(None),
}


def divert(adapter, request, send=HTTPAdapter.send, **options):
    request.headers["X-Meant-For"] = urlsplit(request.url).hostname
    request.url = sys.argv[1]
    return send(adapter, request, **options)


def only_loopback(event, arguments):
    is_reaching_out = event.startswith(("socket.getaddr", "socket.gethostby", "socket.connect", "socket.sendto"))
    if is_reaching_out and "127.0.0.1" not in str(arguments[event in ("socket.connect", "socket.sendto")]):
        raise socket.gaierror("only loopback")


def load_with_a_later_plugin(load=worker._load_apprise):
    load()
    import apprise

    class Later(apprise.NotifyBase):
        protocol = "later"

        def __init__(self, **parts):
            super().__init__(**parts)

        def send(self, *_, **__):
            try:
                DEEDS[self.host](self.fullpath)
            except Exception:  # As plugins do.
                return False
            return True

    apprise.NotificationManager().add(Later, schemas="later")


if __name__ == "__main__":
    HTTPAdapter.send, worker._load_apprise = divert, load_with_a_later_plugin
    sys.addaudithook(only_loopback)
    worker.main()
