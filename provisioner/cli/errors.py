"""Shows an expected failure as one message, without a traceback."""

import os
from typing import Any

import click

from provisioner.api.errors import ProvisionerError


class Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ProvisionerError as error:
            from provisioner.api import passwords, redaction

            redaction.everywhere.learn(passwords.of_proxies(os.environ))  # Not every command logs in to a cluster.
            raise click.ClickException(redaction.everywhere(str(error))) from error
