"""`dependsOn`."""

import json
import random
import re

import pytest

from tests.support.bundles import named
from tests.support.charts import CONFIG, SERVICE, chart, hook
from tests.support.plugin import Plugin
from tests.support.waiting import eventually


def needs(*bundles):
    return {"dependsOn": [{"name": each.name} for each in bundles]}


def test_a_chain_waits_names_its_bottom_and_survives_a_later_failure(api, new_bundle, controller):
    bottom, middle, top = (new_bundle() for _ in range(3))
    top.apply(chart(CONFIG), **needs(middle)), middle.apply(chart(CONFIG), **needs(bottom))
    way = f"Waiting for {bottom.name} (through {middle.name})"
    top.wait("Ready", "False", "DependencyNotReady", f"{way}, which does not exist")
    bottom.apply(chart(SERVICE), {"bad": True})
    top.wait("Reconciling", "True", "DependencyNotReady", [f"{way}: ", "99999"])
    plugin = Plugin(api.sandbox)
    assert f"\n└─ {middle.name}  Progressing: Waiting for {bottom.name}: " in plugin("graph").stdout
    drawing = plugin("graph", "-o", "mermaid").stdout
    ids = {each.name: re.search(rf'(\w+)\["{each.name}<br/>', drawing)[1] for each in (bottom, middle)}
    assert f"{bottom.name}<br/>Failed" in drawing and f"{ids[bottom.name]} --> {ids[middle.name]}\n" in drawing
    assert top.revisions() == middle.revisions() == {}

    bottom.apply(values={"bad": False})
    top.wait("Ready")
    bottom.apply(values={"bad": True}).wait("Ready", "False", "UpgradeFailed")
    middle.apply(interval="1h").wait("Ready")
    middle.apply(values="greeting: new").wait("Ready", "False", "DependencyNotReady")
    assert middle.greeting() == top.greeting() == "hello"


def test_changed_together_the_dependent_waits_for_the_new_generation(api, new_bundle, controller):
    first = new_bundle().apply(chart(CONFIG, hook("pre-upgrade")))
    second = new_bundle().apply(chart(CONFIG), **needs(first))
    second.wait("Ready")
    both = [each.define(values="greeting: new").manifest() for each in (second, first)]  # The worse order.
    api.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin="\n".join(map(json.dumps, both)))
    second.wait("Ready", "False", "DependencyNotReady", f"Waiting for {first.name}: Upgrading")
    assert second.greeting() == "hello"
    first.end_hook()
    second.wait("Ready")
    assert second.greeting() == "new"


def test_deleted_together_the_dependency_waits_and_says_for_what_also_after_a_restart(api, new_bundle, controller):
    first = new_bundle().apply(chart(CONFIG))
    second = new_bundle().apply(chart(CONFIG), **needs(first))
    second.wait("Ready")
    api.patch("ConfigMap", "settings", second.namespace, {"metadata": {"finalizers": ["example.com/slow"]}})
    first.delete(), second.delete()
    first.wait("Ready", "False", "DependentsRemain", second.name)
    second.wait("Ready", "Unknown", "Uninstalling", [f"ConfigMap {second.namespace}/settings", "example.com/slow"])
    controller.kill()
    controller.restart()
    for each in (first, second):
        api.kubectl("annotate", "bd", each.name, "core.rukpak.io/retry=1")
        eventually(lambda each=each: each.status().get("lastRetry") == "1")
    assert first.greeting() == "hello"
    api.patch("ConfigMap", "settings", second.namespace, {"metadata": {"finalizers": None}})
    second.gone(20), first.gone(20)


def test_the_way_out_for_someone_who_means_it(api, new_bundle, controller):
    first = new_bundle().apply(chart(CONFIG))
    second = new_bundle().apply(chart(CONFIG), **needs(first))
    second.wait("Ready")
    first.delete().wait("Ready", "False", "DependentsRemain", "core.rukpak.io/ignore-dependents=true")
    api.kubectl("annotate", "bd", first.name, "core.rukpak.io/ignore-dependents=true")
    first.gone(20)
    assert second.greeting() == "hello"


def test_a_cycle_is_reported_with_its_path_and_does_not_block_deletion(new_bundle, controller):
    a, b, c = (new_bundle() for _ in range(3))
    a.apply(chart(CONFIG)), b.apply(chart(CONFIG), **needs(a)), c.apply(chart(CONFIG), **needs(b)).wait("Ready")
    for links, status in (([c], "False"), ([], "True"), ([c], "False")):
        a.apply(**needs(*links))
        b.wait("Ready", status, timeout=20)
    b.wait("Stalled", "True", "DependencyCycle", f"{b.name} -> {a.name} -> {c.name} -> {b.name}")
    for each in (a, b, c):
        each.delete()
    for each in (a, b, c):
        each.gone(20)
        assert each.get("ConfigMap", "settings") is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_in_a_random_graph_nothing_comes_before_a_dependency_or_goes_before_a_dependent(
    api, new_bundle, controller, seed
):
    rng = random.Random(seed)
    bundles = [new_bundle(named()) for _ in range(8)]
    below = {each: [other for other in bundles[:n] if rng.random() < 0.35] for n, each in enumerate(bundles)}

    def in_any_order_with_a_crash(step):
        crash_after = rng.choice(bundles)
        for each in rng.sample(bundles, len(bundles)):
            step(each)
            if each is crash_after:
                controller.kill()
                controller.restart()

    in_any_order_with_a_crash(lambda each: each.apply(chart(CONFIG), **needs(*below[each])))
    for each in bundles:
        each.wait("Ready")
    start = len(installs := api.controller_writes())
    in_any_order_with_a_crash(lambda each: each.delete())
    for each in bundles:
        each.gone()

    def span(writes, bundle):
        found = [n for n, each in enumerate(writes) if f"/namespaces/{bundle.namespace}/" in each]
        return found[0], found[-1]

    removals = api.controller_writes()[start:]
    links = [(each, other) for each in bundles for other in below[each]]
    assert links
    for dependent, dependency in links:
        assert span(installs, dependency)[1] < span(installs, dependent)[0]
        assert span(removals, dependent)[1] < span(removals, dependency)[0]
