"""The executable `kubectl_complete-bundle`, which kubectl runs to complete `kubectl bundle ...`.

Its arguments are the words after `bundle`, and the last is the unfinished one. It prints one suggestion to a line,
and then one of Cobra's directives for the shell.
"""

import sys

import click
from click.shell_completion import ShellComplete

from provisioner.cli.bundle.main import plugin

_FILES, _NO_FILES = ":0", ":4"


def main() -> None:
    *words, unfinished = sys.argv[1:] or [""]
    items = ShellComplete(plugin, {}, "kubectl bundle", "").get_completions(words, unfinished)
    for item in items:
        if item.type == "plain":
            click.echo(f"{item.value}\t{' '.join(item.help.split())}" if item.help else item.value)
    click.echo(_NO_FILES if all(item.type == "plain" for item in items) else _FILES)


if __name__ == "__main__":
    main()
