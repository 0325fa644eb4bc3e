"""Presses Tab in a real, interactive bash."""

import os
import pty
import re
import subprocess

# Ctrl-T prints the line as it then is, and clears it.
_SHOW_LINE = r"""bind -x '"\C-t": echo "<$READLINE_LINE>"; READLINE_LINE='"""


def tab_in_bash(setup, lines, environment, folder):
    """What each line has become after one Tab."""
    (folder / "bashrc").write_text(f"{setup}\n{_SHOW_LINE}\nunset HISTFILE\n")
    ours, theirs = pty.openpty()
    try:
        os.write(ours, "".join(f"{line}\t\x14" for line in lines).encode() + b"exit\n")
        result = subprocess.run(
            ["setsid", "--ctty", "--wait", "bash", "--rcfile", "bashrc", "-i"],
            stdin=theirs,
            capture_output=True,
            text=True,
            env={**environment, "TERM": "xterm", "INPUTRC": os.devnull},
            cwd=folder,
            timeout=120,
        )
    finally:
        os.close(ours)
        os.close(theirs)
    return dict(zip(lines, re.findall("<(.*)>", result.stdout), strict=True))
