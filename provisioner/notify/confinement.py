"""Keeps Apprise to the network. It runs in the worker only.

Nothing here names a plugin or a parameter, so a new one in a later Apprise is held like the others: a process may
import only what is listed, and Python's audit hooks report all that it then does outside its own memory.
"""

import os
import resource
import socket
import ssl
import sys
import sysconfig
import zoneinfo
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

# Apprise and what it requires. A library for a desktop, a device or a broker does its I/O in C, unseen by any hook.
_PACKAGES = {
    *("apprise", "certifi", "charset_normalizer", "click", "idna", "markdown", "oauthlib", "requests"),
    *("requests_oauthlib", "socks", "urllib3", "yaml"),
}
_LOCAL_MODULES = {"dbm", "_dbm", "_gdbm", "multiprocessing", "readline", "syslog", "tkinter", "_tkinter"}
# The sources of audit events that touch nothing but memory and the network. Every other source is refused.
_HARMLESS = {
    *("array", "builtins", "code", "compile", "cpython", "exec", "function", "gc", "import", "marshal", "object"),
    *("pickle", "sys", "time", "_thread", "http", "smtplib", "socket"),
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
CPU_SECONDS = 10
MEMORY_BYTES = 512 << 20

Refuse = Callable[[str], NoReturn]


class _OnlyListed:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        package = name.partition(".")[0]
        is_standard = package in sys.stdlib_module_names or package.startswith("_sysconfigdata")
        if package in _LOCAL_MODULES or not (is_standard or package in _PACKAGES):
            raise ModuleNotFoundError(f"{name} is not available to notifications", name=name)


def limit_imports() -> None:
    """Apprise turns off each plugin whose library it cannot import."""
    for name in _LOCAL_MODULES:
        sys.modules.pop(name, None)
    sys.meta_path.insert(0, _OnlyListed)


def confine(refuse: Refuse) -> None:
    """For the rest of this process. `refuse` must end it, because a plugin would catch an exception and go on."""
    import apprise
    import certifi

    folders = [sysconfig.get_path("stdlib"), str(Path(apprise.__file__).parent.parent), *zoneinfo.TZPATH]
    public = [Path(folder).resolve() for folder in folders]

    def is_public(path: Any) -> bool:
        """Python's own code, Apprise's icons and the time zones."""
        return not isinstance(path, int) and any(map(Path(os.fsdecode(path or ".")).resolve().is_relative_to, public))

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & _WRITING or not is_public(arguments[0]):
                refuse("use a file")
        elif event in ("os.listdir", "os.scandir"):
            if not is_public(arguments[0]):
                refuse("use a file")
        elif event == "socket.__new__":
            if arguments[1] not in (socket.AF_INET, socket.AF_INET6, -1):  # The last wraps one that is open.
                refuse("use a local socket")
        elif event.partition(".")[0] not in _HARMLESS:
            refuse("run a program or change the machine")

    load_roots = ssl.SSLContext.load_verify_locations

    def load_only_roots(tls: ssl.SSLContext, cafile: Any = None, capath: Any = None, cadata: Any = None) -> None:
        if capath or cafile not in (None, certifi.where()):
            refuse("use a file")
        load_roots(tls, cadata=cadata) if cadata else tls.load_default_certs()  # Ours, in place of certifi's.

    # OpenSSL opens its files itself. A template or a key is an attachment, which would first be tested for or fetched.
    ssl.SSLContext.load_verify_locations = load_only_roots  # type: ignore[method-assign,assignment]
    ssl.SSLContext.load_cert_chain = lambda *_, **__: refuse("use a file")  # type: ignore[method-assign]
    apprise.AppriseAttachment.instantiate = lambda *_, **__: refuse("use a file")
    sys.dont_write_bytecode = True
    for limit, value in (
        (resource.RLIMIT_FSIZE, 0),
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_CPU, CPU_SECONDS),
        (resource.RLIMIT_DATA, MEMORY_BYTES),
    ):
        if (most := resource.getrlimit(limit)[1]) == resource.RLIM_INFINITY or value < most:
            resource.setrlimit(limit, (value, value))
    sys.addaudithook(audit)
