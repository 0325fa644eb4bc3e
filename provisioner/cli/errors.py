"""Shows an expected failure as one message, without a traceback."""

from typing import Any

import click

from provisioner.api.errors import ProvisionerError


class Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ProvisionerError as error:
            raise click.ClickException(str(error)) from error
