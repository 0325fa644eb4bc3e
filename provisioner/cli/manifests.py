"""`provisioner manifests`: the files in config/, which `make config` renders from the chart, with the flags' changes.

It does not render the chart itself, so that it needs neither Helm nor a network.
"""

from collections.abc import Sequence
from dataclasses import replace

import click
import yaml

from provisioner import assets
from provisioner.api import kubeyaml
from provisioner.api.names import Object
from provisioner.api.shard import Shard
from provisioner.cli.run import classes, secret_name

_INSTANCE = "app.kubernetes.io/instance"
_EVERYTHING = Shard()


@click.command()
@click.option("--crds-only", is_flag=True, help="Print only the CustomResourceDefinitions.")
@click.option("--image", metavar="REF", help="The image that you built. Default: the sandbox's.")
@click.option(
    "--shard-selector", metavar="SELECTOR", default="", help="Name the Deployment after this shard, and serve only it."
)
@click.option("--classes", type=classes, metavar="LIST", help="The same for these provisioner classes.")
@click.option("--require-service-account", is_flag=True, help="Pass this flag to the controller.")
@click.option("--notify-secret", type=secret_name, metavar="NAME", help="Pass this flag to the controller.")
@click.option("--tenant-policy", is_flag=True, help="Add the admission policy and the roles for tenants.")
@click.option("--fleet", is_flag=True, help="Make the controller a hub, which also serves BundleSets.")
def manifests(
    crds_only: bool,
    image: str | None,
    shard_selector: str,
    require_service_account: bool,
    notify_secret: str | None = None,
    classes: tuple[str, ...] | None = None,
    tenant_policy: bool = False,
    fleet: bool = False,
) -> None:
    """Print the YAML that installs the controller, for `kubectl apply -f -`."""
    try:
        shard = replace(Shard.parse(shard_selector), classes=classes or ())
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="--shard-selector") from error
    if image is not None and len(image.split()) != 1:
        raise click.BadParameter(
            "write a reference such as registry.example/bundle-provisioner:1.2.0", param_hint="--image"
        )
    flags = [f"--classes={','.join(shard.classes)}"] if shard.classes else []
    flags += ["--require-service-account"] if require_service_account else []
    flags += [f"--notify-secret={notify_secret}"] if notify_secret else []
    flags += ["--fleet"] if fleet else []
    flags += [f"--shard-selector={shard_selector}"] if shard.terms else []
    click.echo(text(image or assets.local_image(), shard, flags, crds_only, tenant_policy), nl=False)


def text(
    image: str, shard: Shard = _EVERYTHING, flags: Sequence[str] = (), crds_only: bool = False, tenants: bool = False
) -> str:
    listed = yaml.safe_load((assets.CONFIG / "kustomization.yaml").read_text())["resources"]
    paths = [assets.CRD, assets.SET_CRD] if crds_only else [assets.CONFIG / name for name in listed]
    paths += [assets.CONFIG / "tenants" / "policy.yaml"] if tenants else []
    bodies = [body for path in paths for body in kubeyaml.load_all(path.read_bytes())]
    for body in bodies:
        if body["kind"] == "Deployment":
            _customise(body, image, shard, flags)
    return "".join(f"---\n{kubeyaml.dump(body)}" for body in bodies)


def _customise(deployment: Object, image: str, shard: Shard, flags: Sequence[str]) -> None:
    spec = deployment["spec"]
    deployment["metadata"]["name"] = shard.name
    for labels in (
        deployment["metadata"]["labels"],
        spec["selector"]["matchLabels"],
        spec["template"]["metadata"]["labels"],
    ):
        labels[_INSTANCE] = shard.name
    [container] = spec["template"]["spec"]["containers"]
    container["image"] = image
    container["args"] += flags
