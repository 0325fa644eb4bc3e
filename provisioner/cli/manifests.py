"""`provisioner manifests`: the files that config/kustomization.yaml lists, with the flags' changes."""

import click
import yaml

from provisioner import assets
from provisioner.api import kubeyaml
from provisioner.api.names import Object
from provisioner.api.shard import Shard
from provisioner.cli.run import secret_name

_INSTANCE = "app.kubernetes.io/instance"


@click.command()
@click.option("--crds-only", is_flag=True, help="Print only the CustomResourceDefinition.")
@click.option("--image", metavar="REF", help="The image that you built. Default: the sandbox's.")
@click.option(
    "--shard-selector", metavar="SELECTOR", default="", help="Name the Deployment after this shard, and serve only it."
)
@click.option("--require-service-account", is_flag=True, help="Pass this flag to the controller.")
@click.option("--notify-secret", type=secret_name, metavar="NAME", help="Pass this flag to the controller.")
def manifests(
    crds_only: bool,
    image: str | None,
    shard_selector: str,
    require_service_account: bool,
    notify_secret: str | None = None,
) -> None:
    """Print the YAML that installs the controller, for `kubectl apply -f -`."""
    try:
        shard = Shard.parse(shard_selector)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--shard-selector") from error
    if image is not None and len(image.split()) != 1:
        raise click.BadParameter(
            "write a reference such as registry.example/bundle-provisioner:0.1.0", param_hint="--image"
        )
    flags = [f"--shard-selector={shard_selector}"] if shard.terms else []
    flags += ["--require-service-account"] if require_service_account else []
    flags += [f"--notify-secret={notify_secret}"] if notify_secret else []
    listed = yaml.safe_load((assets.CONFIG / "kustomization.yaml").read_text())["resources"]
    for path in [assets.CRD] if crds_only else [assets.CONFIG / each for each in listed]:
        for body in kubeyaml.load_all(path.read_bytes()):
            if body["kind"] == "Deployment":
                _customise(body, image, shard, flags)
            click.echo(f"---\n{kubeyaml.dump(body)}", nl=False)


def _customise(deployment: Object, image: str | None, shard: Shard, flags: list[str]) -> None:
    spec = deployment["spec"]
    deployment["metadata"]["name"] = shard.name
    for labels in (
        deployment["metadata"]["labels"],
        spec["selector"]["matchLabels"],
        spec["template"]["metadata"]["labels"],
    ):
        labels[_INSTANCE] = shard.name
    [container] = spec["template"]["spec"]["containers"]
    container["image"] = image or container["image"]
    container["args"] += flags
