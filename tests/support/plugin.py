"""`kubectl bundle`, through the real kubectl."""

import os
import pty
import subprocess
from contextlib import contextmanager, suppress


class Plugin:
    def __init__(self, sandbox):
        inherited = {key: value for key, value in os.environ.items() if "COLOR" not in key}
        path = f"{sandbox.bin}:{os.environ['PATH']}"
        self.env = {**inherited, "PATH": path, "KUBECONFIG": str(sandbox.kubeconfig), "TERM": "xterm"}

    def __call__(self, *arguments, code=0, stdin=""):
        result = subprocess.run(self.argv(arguments), input=stdin, capture_output=True, text=True, env=self.env)
        assert result.returncode == code and "Traceback" not in result.stderr, result.stdout + result.stderr
        return result

    def argv(self, arguments):
        return ["kubectl", "bundle", *map(str, arguments)]

    @contextmanager
    def started(self, *arguments):
        with subprocess.Popen(self.argv(arguments), stdout=subprocess.PIPE, text=True, env=self.env) as process:
            try:
                yield process
            finally:
                process.kill()

    def on_a_terminal(self, *arguments, **env):
        ours, theirs = pty.openpty()
        with (
            subprocess.Popen(self.argv(arguments), stdout=theirs, env={**self.env, **env}),
            os.fdopen(ours, "rb", 0) as tty,
        ):
            os.close(theirs)
            output = b""
            with suppress(OSError):  # How Linux ends a terminal's output.
                while chunk := tty.read(4096):
                    output += chunk
        return output.decode()
