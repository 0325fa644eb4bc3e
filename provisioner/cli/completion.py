"""`provisioner completion`: click's scripts for our programs. kubectl asks bundle/kubectl_complete.py instead."""

import click

PROGRAMS = ("provisioner", "kubectl-bundle", "cpu-driver")

# Bash cuts words at `=`, `:` and `@`, so click would misread `--context=admin@prod`. It gets the uncut line, with the
# index of the last word or one past the end. Bash then replaces only the last piece, $2, so the rest is taken off.
_WHOLE_WORDS_IN_BASH = """
%(complete_func)s_of_whole_words() {
    local line=${COMP_LINE:0:COMP_POINT}
    local COMP_WORDS=("$line") COMP_CWORD=-1 word=${line##*[ =]}
    [[ $line == *' ' ]] && COMP_CWORD=${#line}
    %(complete_func)s "$1"
    COMPREPLY=("${COMPREPLY[@]#"${word%%"$2"}"}")
}

complete -o nosort -F %(complete_func)s_of_whole_words %(prog_name)s
"""

# Left alone, click's script turns `--output=j` into `json`.
_KEEP_THE_FLAG_IN_ZSH = ("compadd -U", "compset -P 1 '--*='; compadd")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print a shell's completion script.

    It serves provisioner, kubectl-bundle and cpu-driver. `kubectl bundle` needs only kubectl's own completion.
    Add one of these lines to the shell's startup file:

    \b
      source <(provisioner completion bash)
      source <(provisioner completion zsh)
      provisioner completion fish | source
    """
    from click.shell_completion import BashComplete, FishComplete, ZshComplete

    dialect = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}[shell]
    for program in PROGRAMS:
        # A script holds only the program's name, and asks the program for the rest.
        script = dialect(click.Command(program), {}, program, f"_{program.upper().replace('-', '_')}_COMPLETE")
        click.echo(script.source().replace(*_KEEP_THE_FLAG_IN_ZSH))
        if shell == "bash":
            click.echo(_WHOLE_WORDS_IN_BASH % script.source_vars())
