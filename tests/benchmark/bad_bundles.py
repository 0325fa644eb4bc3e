"""The kinds of bad bundle. Each is a context that yields a function, which sets the bundles off once more."""

import itertools
import threading
from contextlib import contextmanager

from provisioner.api.names import SYSTEM_NAMESPACE
from tests.support import charts, crowds
from tests.support.bundles import http
from tests.support.charts import CONFIG, chart, hook
from tests.support.slow_group import SlowGroup
from tests.support.waiting import eventually
from tests.support.yaml_forms import nested_aliases

_SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n"
_rounds = itertools.count()


def _anew(files):
    """Other bytes each time, so that no cache answers."""
    return files | {"round": str(next(_rounds))}


@contextmanager
def aliases(new_bundle):
    in_chart, in_secret, in_values = new_bundle(), new_bundle(), new_bundle()
    files = chart(CONFIG)
    files["Chart.yaml"] += nested_aliases() + "appVersion: *a8\n"
    metadata = {"name": in_values.name, "namespace": SYSTEM_NAMESPACE}
    in_values.api.apply({"kind": "ConfigMap", "metadata": metadata, "data": {"values.yaml": nested_aliases()}})

    def provoke():
        in_chart.apply(_anew(files))
        in_secret.apply(_anew(chart(_SECRET + nested_aliases(indent="  "))))
        in_values.apply(_anew(chart(CONFIG)), config={"valuesFrom": [{"configMap": {"name": in_values.name}}]})

    yield provoke
    for bundle in (in_chart, in_secret, in_values):
        bundle.wait("Ready", "False", saying="alias")


@contextmanager
def slow_api_group(new_bundle):
    bundle = new_bundle()
    with SlowGroup(bundle.api, bundle.name) as group:
        bundle.apply(group.chart(100)).wait("Ready")
        group.slow_down(seconds=25)
        bundle.apply(drift={"mode": "Disabled"})  # The check of health then reads all the objects itself.
        yield lambda: eventually(lambda: group.held)


@contextmanager
def stuck_hooks(new_bundle):
    first = new_bundle()
    for bundle in [new_bundle(first.namespace) for _ in range(68)]:
        bundle.apply(chart(hook("pre-install", bundle.name)), timeout="30m")
    eventually(lambda: len(first.api.list("Pod", first.namespace)) == 68, timeout=240)
    yield lambda: None


@contextmanager
def dead_conversion_webhook(new_bundle):
    bundle = new_bundle()
    with SlowGroup(bundle.api, bundle.name) as group:
        bundle.apply(group.chart(100)).wait("Ready")
        group.hang_up()
        yield lambda: bundle.apply(values={"size": next(_rounds) + 2})
        bundle.wait("Ready", "False", saying="conversion webhook")


@contextmanager
def greedy_template(new_bundle):
    bundle, greed = new_bundle(), '{{ $text := "x" }}{{ range until 32 }}{{ $text = print $text $text }}{{ end }}'
    yield lambda: bundle.apply(_anew(chart(greed + CONFIG)))
    bundle.wait("Ready", "False", saying="--max-helm-memory-mib")


@contextmanager
def endless_template(new_bundle):
    endless = "{{ range until 100000 }}{{ range 1000000000 }}{{ end }}{{ end }}"
    bundle = new_bundle().apply(chart(endless + CONFIG), timeout="30m")
    yield lambda: None
    bundle.wait("Ready", "Unknown", "Installing")


@contextmanager
def costly_gate(new_bundle):
    bundle = new_bundle().apply(chart(CONFIG))

    def provoke():
        expression = "['x']" + ".map(a, a + a + a + a)" * 20 + f".size() == {next(_rounds)}"
        bundle.apply(readyWhen=[{"apiVersion": "v1", "kind": "ConfigMap", "expression": expression}])

    yield provoke
    bundle.wait("Ready", "False", saying="too costly")


@contextmanager
def flapping_deployment(new_bundle):
    bundle, is_over = new_bundle().apply(crowds.chart(100)), threading.Event()
    crowds.set_ready(bundle, True)
    bundle.wait("Ready")
    crowds.post_others_events(bundle, 3000)

    def flap():
        for is_ready in itertools.cycle((False, True)):
            if is_over.wait(0.25):
                return
            crowds.set_ready(bundle, is_ready)

    thread = threading.Thread(target=flap)
    thread.start()
    try:
        yield lambda: None
    finally:
        is_over.set()
        thread.join()


@contextmanager
def silent_sources(new_bundle):
    bundles = [new_bundle() for _ in range(20)]
    web = bundles[0].web

    def provoke():
        for bundle in bundles:
            bundle.apply(source=http(web.serve(f"/silent-{next(_rounds)}.tgz", lambda _: web.closing.wait(120))))

    provoke()
    yield lambda: None


@contextmanager
def archive_bomb(new_bundle):
    bundle = new_bundle()
    zeros = bytes(4 << 20)
    bomb = charts.tgz(chart(CONFIG, files={f"files/{number}": zeros for number in range(150)}))
    yield lambda: bundle.apply(source=http(bundle.web.serve(f"/bomb-{next(_rounds)}.tgz", bomb)))
    bundle.wait("Ready", "False", saying="MiB")


@contextmanager
def enormous_yaml(new_bundle):
    bundle = new_bundle()
    manifest = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\nlist:\n" + "- {a: b}\n" * 400_000
    yield lambda: bundle.apply(_anew({"manifests/a.yaml": manifest}), provisionerClassName="core-rukpak-io-plain")
    bundle.wait("Ready", "False", saying="1,000,000", timeout=120)


KINDS = (
    aliases,
    enormous_yaml,
    slow_api_group,
    stuck_hooks,
    dead_conversion_webhook,
    greedy_template,
    endless_template,
    costly_gate,
    flapping_deployment,
    silent_sources,
    archive_bomb,
)
