"""What `make image`, `make release` and `make config` run. They need a checkout, so `provisioner` lacks them."""

import shlex

import click

from provisioner import assets
from provisioner.api.names import SYSTEM_NAMESPACE
from provisioner.cli import manifests
from provisioner.cli.errors import Group
from provisioner.publish import config, engine, image, release

_CHECKOUT = assets.CONFIG.parent
_base_option = click.option("--base", envvar="BASE", default="")


def _say(text: str) -> None:
    click.secho(text, bold=True, err=True)


@click.group(cls=Group)
def main() -> None:
    pass


@main.command("config")
def write_config() -> None:
    for path, content in config.files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)


@main.command("image")
@_base_option
def build_image(base: str) -> None:
    click.echo(f"Built {image.build(engine.find(), _CHECKOUT, base, _say)}.")


@main.command("release")
@_base_option
@click.option("--registry", envvar="REGISTRY", default="")
def push_release(base: str, registry: str) -> None:
    destination = release.Destination.parse(registry, assets.version())
    released = release.release(_CHECKOUT, destination, base, _say)
    manifest = _CHECKOUT / "dist" / f"bundle-provisioner-{destination.version}.yaml"
    manifest.parent.mkdir(exist_ok=True)
    manifest.write_text(manifests.text(released.image))
    install = ["helm", "install", config.CHART.name, f"oci://{destination.charts}/{config.CHART.name}"]
    install += ["--version", destination.version, "-n", SYSTEM_NAMESPACE, "--create-namespace", *released.helm_flags]
    click.echo(f"Released {released.image}. To install it, run one of these:\n")
    click.echo(f"  {shlex.join(install)}\n  kubectl apply -f {manifest.relative_to(_CHECKOUT)}")


if __name__ == "__main__":
    main()
