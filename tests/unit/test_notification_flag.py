"""`--notify-secret`."""

import pytest
from click.testing import CliRunner

from provisioner.cli.main import main


def test_manifests_pass_the_secret_on():
    assert "--notify-secret=ops" in CliRunner().invoke(main, ["manifests", "--notify-secret", "ops"]).output


@pytest.mark.parametrize("command", ["run", "manifests"])
def test_a_url_in_place_of_the_secrets_name_is_refused_and_not_quoted(command):
    result = CliRunner().invoke(main, [command, "--notify-secret", "json://hunter2@127.0.0.1"])
    assert result.exit_code == 2 and "the name of a Secret" in result.output and "hunter2" not in result.output
