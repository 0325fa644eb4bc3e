"""Repositories as teams lay them out, and the path from a spec to a chart without a cluster."""

import asyncio
import json
import subprocess
import tempfile
from pathlib import Path

import yaml

from provisioner import binaries
from provisioner.api.redaction import Redactor
from provisioner.api.spec import Spec
from provisioner.reconcile.known_secrets import KnownSecrets
from provisioner.reconcile.release.desired import Resolver
from provisioner.sources.cache import Cache
from provisioner.sources.context import Context
from provisioner.sources.fetcher import Fetcher
from provisioner.sources.limits import Limits

HELM, KUSTOMIZE, PLAIN = "core-rukpak-io-helm", "core-rukpak-io-kustomize", "core-rukpak-io-plain"


def config_map(name, **data):
    return json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}) + "\n"


def chart_yaml(name, *dependencies, **fields):
    needs = [{"version": "^1", **dependency} for dependency in dependencies]
    return json.dumps({"apiVersion": "v2", "name": name, "version": "1.0.0", "dependencies": needs, **fields})


def local(name, path, **fields):
    return {"name": name, "repository": f"file://{path}", **fields}


OVERLAYS = {
    "base/kustomization.yaml": "resources: [web.yaml]\nconfigMapGenerator: [{name: settings, envs: [settings.env]}]\n",
    "base/settings.env": "GREETING=hello {{ .Values.name }}\n",
    "base/web.yaml": """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1", envFrom: [{configMapRef: {name: settings}}]}]}
""",
    "base/README.md": "Nothing reads this.\n",
    "components/audit/kustomization.yaml": (
        "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\ncommonAnnotations: {audit: 'yes'}\n"
    ),
    "envs/prod/kustomization.yaml": """\
resources: [../../base]
components: [../../components/audit]
images: [{name: web, newTag: "2"}]
patches: [{path: history.yaml}]
secretGenerator: [{name: login, literals: [password=open-sesame-123]}]
""",
    "envs/prod/history.yaml": (
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {revisionHistoryLimit: 3}\n"
    ),
    "envs/dev/kustomization.yaml": "resources: [../../base]\nnamePrefix: dev-\n",
}
_SETTINGS = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, labels: {{ include "common.labels" . }}}
data: {greeting: {{ .Values.greeting | quote }}, all: {{ toJson .Values | quote }}}
"""
CHARTS = {
    "charts/app/Chart.yaml": chart_yaml("app", local("common", "../common")),
    "charts/app/values.yaml": "greeting: hello\nsize: {cpu: 1, memory: 2}\n",
    "charts/app/values-prod.yaml": "greeting: prod\nsize: {memory: null}\n",
    "charts/app/values-dev.yaml": "greeting: dev\n",
    "charts/app/templates/settings.yaml": _SETTINGS,
    "charts/common/Chart.yaml": chart_yaml("common", local("names", "../../lib/names"), type="library"),
    "charts/common/templates/_labels.tpl": '{{ define "common.labels" }}{team: {{ include "team" . }} }{{ end }}',
    "lib/names/Chart.yaml": chart_yaml("names", type="library"),
    "lib/names/templates/_names.tpl": '{{ define "team" }}shop{{ end }}',
    "charts/other/Chart.yaml": chart_yaml("other"),
    "charts/other/templates/other.yaml": config_map("other"),
    "envs/eu.yaml": "size: {cpu: 4}\n",
}


def helm(*arguments, folder):
    home = {name: tempfile.gettempdir() + "/no-helm-home" for name in ("HELM_CONFIG_HOME", "HELM_DATA_HOME")}
    with tempfile.TemporaryDirectory() as cache:
        environment = {**home, "HELM_CACHE_HOME": cache, "KUBECONFIG": "/dev/null"}
        result = subprocess.run([binaries.helm(), *arguments], cwd=folder, env=environment, capture_output=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.decode()


def by_name(manifest):
    return {(body["kind"], body["metadata"]["name"]): body for body in yaml.safe_load_all(manifest) if body}


class Pipeline:
    """One controller's way from a spec to what Helm is given."""

    def __init__(self, folder, checkout=None, **limits):
        self.folder = folder
        self.context = Context(None, "system", Limits(**limits), Cache(folder, Limits(**limits)))
        self._checkout = checkout

    async def resolving(self, source, kind=HELM, **config):
        spec = {"provisionerClassName": kind, "installNamespace": "shop", "source": source, "config": config}
        resolver = Resolver(Fetcher(self.context, self._checkout), KnownSecrets(Redactor()), lambda: None, None)
        resolution = await resolver.resolve("app", Spec.model_validate(spec), None)
        return resolution, resolution.problem or resolver.follower.error

    def resolve(self, *arguments, **config):
        resolution, error = asyncio.run(self.resolving(*arguments, **config))
        assert not error, error
        return resolution

    def digest(self, *arguments, **config):
        return self.resolve(*arguments, **config).desired.digest

    def error(self, *arguments, **config):
        _, error = asyncio.run(self.resolving(*arguments, **config))
        assert error, "It was accepted."
        return str(error)

    def manifest(self, *arguments, **config):
        desired = self.resolve(*arguments, **config).desired
        with tempfile.TemporaryDirectory() as scratch:
            chart = asyncio.run(desired.chart(Path(scratch)))
            for layer in desired.values:
                Path(scratch, layer.name).write_text(layer.text)
            values = [f"--values={layer.name}" for layer in desired.values]
            return helm("template", "app", chart.path, *values, folder=scratch)

    def objects(self, *arguments, **config):
        return by_name(self.manifest(*arguments, **config))
