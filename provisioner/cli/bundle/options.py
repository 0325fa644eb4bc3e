"""What every subcommand shares: kubectl's flags, a session, and exit codes that keep 1 for a verdict."""

import os
import signal
import sys
import traceback
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any

import click

from provisioner.api.errors import ProvisionerError
from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.api.set_names import SET_PLURAL
from provisioner.cli.bundle import suggestions
from provisioner.cli.bundle.bundle_name import bare

ERROR = 2  # Also click's code for wrong usage.
PATH = click.Path(readable=False)  # It checks nothing, and makes the shell complete file names.


def _complete_name(context: click.Context, _: click.Parameter, unfinished: str) -> list[str]:
    given, start = context.meta.get(__name__, {}), bare(unfinished)
    names = suggestions.bundle_names(given.get("kubeconfig"), given.get("context"))
    typed = context.params.get("name")
    taken = set(map(bare, typed)) if isinstance(typed, tuple) else set()
    return [unfinished.removesuffix(start) + name for name in names if name.startswith(start) and name not in taken]


def _complete_set(context: click.Context, _: click.Parameter, unfinished: str) -> list[str]:
    given = context.meta.get(__name__, {})
    names = suggestions.bundle_names(given.get("kubeconfig"), given.get("context"), SET_PLURAL)
    return [name for name in names if name.startswith(unfinished)]


def _complete_context(context: click.Context, _: click.Parameter, unfinished: str) -> list[str]:
    names = suggestions.contexts(context.meta.get(__name__, {}).get("kubeconfig"))
    return [name for name in names if name.startswith(unfinished)]


name_argument = click.argument("name", shell_complete=_complete_name)
names_argument = click.argument("name", nargs=-1, shell_complete=_complete_name)
set_argument = click.argument("name", shell_complete=_complete_set)
files_option = click.option(
    "-f",
    "--filename",
    "files",
    required=True,
    multiple=True,
    type=PATH,
    metavar="FILE",
    help="YAML or JSON, or - for stdin.",
)
recursive_option = click.option("-R", "--recursive", is_flag=True, help="Also read the folders inside a folder.")
helm_option = click.option(
    "--helm", type=PATH, metavar="PATH", help="Default: helm on PATH, else a cached download from conda-forge."
)
system_namespace_option = click.option(
    "--system-namespace", default=SYSTEM_NAMESPACE, show_default=True, metavar="NAME", help="The controller's."
)


def shared_options(*more_formats: str) -> list[click.Parameter]:
    """They work before and after the subcommand, and the later one wins."""

    def remember(context: click.Context, option: click.Parameter, value: str | None) -> None:
        if value is not None:
            context.meta.setdefault(__name__, {})[option.name] = value

    shared: dict[str, Any] = {"expose_value": False, "callback": remember}
    return [
        click.Option(
            ["--kubeconfig"],
            type=PATH,
            metavar="PATH",
            help="Default: $KUBECONFIG, ~/.kube/config, then the pod's account.",
            **shared,
        ),
        click.Option(
            ["--context"],
            metavar="NAME",
            help="The kubeconfig's context to use.",
            shell_complete=_complete_context,
            **shared,
        ),
        click.Option(
            ["-o", "--output"], type=click.Choice(["text", "json", *more_formats]), help="Default: text.", **shared
        ),
    ]


def command(name: str, *more_formats: str) -> Callable[[Callable[..., Awaitable[int | None]]], click.Command]:
    """Make a subcommand of a coroutine function, which is given a Session first and may return an exit code."""

    def decorate(function: Callable[..., Awaitable[int | None]]) -> click.Command:
        @wraps(function)
        def call(**arguments: Any) -> None:
            import asyncio

            from provisioner.cli.bundle.session import Session

            context = click.get_current_context()

            async def run() -> int | None:
                async with Session(**context.meta.get(__name__, {})) as session:
                    return await function(session, **arguments)

            context.exit(asyncio.run(run()) or 0)

        made = click.command(name)(call)
        made.params += shared_options(*more_formats)
        return made

    return decorate


class Plugin(click.Group):
    """Left to click and Python, all these would exit with 1, which scripts read as "failed" or "differs"."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit.
            ctx.exit(128 + signal.SIGPIPE)
        except Exception as error:
            from provisioner.cli.bundle.screen import Screen

            expected = isinstance(error, ProvisionerError)
            Screen(sys.stderr).line(("Error: ", "bold red"), str(error) if expected else traceback.format_exc())
            ctx.exit(ERROR)
