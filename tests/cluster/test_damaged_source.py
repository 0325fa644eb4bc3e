"""A source that is damaged after the install changes nothing in the cluster."""

import gzip

from tests.support.bundles import http
from tests.support.charts import CONFIG, SERVICE, VOLUME, chart, tgz

WHOLE = tgz(chart(CONFIG, SERVICE, VOLUME), mode="w")
CUT = WHOLE[: WHOLE.index(b"app/templates/1.yaml") + 100]


def uids(bundle):
    return [bundle.uid("Service", "web"), bundle.uid("PersistentVolumeClaim", "data")]


def test_a_release_is_untouched_while_its_archive_is_cut(controller, bundle, web):
    bundle.apply(source=http(web.serve("/app.tgz", WHOLE)), interval="1s").installed(1)
    before = uids(bundle)
    web.serve("/app.tgz", gzip.compress(CUT))
    bundle.wait("Unpacked", "False", "UnpackFailed", "cut short inside the header after 'app/templates/0.yaml'")
    assert (bundle.revisions(), uids(bundle)) == ({1: "deployed"}, before)
    web.serve("/app.tgz", gzip.compress(WHOLE))
    bundle.wait("Unpacked")
    assert (bundle.revisions(), uids(bundle)) == ({1: "deployed"}, before)


def test_an_upgrade_is_whole_although_the_cache_lost_a_template(controller, bundle):
    bundle.apply(chart(CONFIG, files={f"templates/{bundle.name}.yaml": SERVICE})).installed(1)
    before = bundle.uid("Service", "web")
    [template] = controller.folder.rglob(f"templates/{bundle.name}.yaml")
    template.unlink()
    for archive in template.parents[3].glob(f"{template.parents[2].name}.*.tgz"):
        archive.unlink()
    bundle.apply(values={"greeting": "again"}).installed(2)
    assert (bundle.greeting(), bundle.uid("Service", "web")) == ("again", before)
