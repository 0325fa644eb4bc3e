"""Writing a version and an image into one of our own charts. The edits are textual, so its comments stay."""

import json
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from provisioner.assets import LOCAL_REPOSITORY

_LOCAL = re.escape(LOCAL_REPOSITORY)


@dataclass(frozen=True)
class Stamp:
    version: str
    image: str = ""  # A reference, with a tag, a digest or both. The default is the local image of that version.

    def apply(self, name: str, content: bytes) -> bytes:
        """The new content of the chart's file of this name."""
        if name == "Chart.yaml":
            return re.sub(r"(?m)^(version|appVersion): .*$", rf"\1: {self.version}", content.decode()).encode()
        if name != "values.yaml":
            return content
        repository, tag = self._parts()
        written = json.dumps("" if tag == self.version else tag)  # An empty tag means appVersion.
        text = re.sub(
            rf"(?m)^  repository: {_LOCAL}\n  tag: .*$",
            f"  repository: {_scalar(repository)}\n  tag: {written}",
            content.decode(),
        )
        return re.sub(rf"(?m)^image: {_LOCAL}:\S+", f"image: {_scalar(f'{repository}:{tag}')}", text).encode()

    def rewrite(self, chart: Path) -> None:
        for path in (chart / "Chart.yaml", chart / "values.yaml"):
            path.write_bytes(self.apply(path.name, path.read_bytes()))

    def copy(self, chart: Path, target: Path) -> Path:
        shutil.copytree(chart, target, copy_function=shutil.copyfile, dirs_exist_ok=True)
        self.rewrite(target)
        return target

    def _parts(self) -> tuple[str, str]:
        """The digest goes into the tag: it then holds for a mirror, and gives way to another tag."""
        name, at, digest = (self.image or f"{LOCAL_REPOSITORY}:{self.version}").partition("@")
        if tagged := re.fullmatch(r"(.+):([^:/]+)", name):
            return tagged[1], tagged[2] + at + digest
        return name, f"{self.version}@{digest}" if digest else "latest"


def _scalar(reference: str) -> str:
    """YAML would take an IPv6 address for a list."""
    return json.dumps(reference) if reference.startswith("[") else reference
