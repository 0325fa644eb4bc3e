"""One bundle in a random history: the steps that it can take, and a model of what must hold after each."""

import yaml

from tests.support import objects
from tests.support.bundles import describe
from tests.support.charts import chart
from tests.support.objects import claim, failing_hook, following, only_if, password_hook, template, volume

# What a spec may ask for. An object that is given away leaves its slot to one of a new name.
SLOTS = {
    "first": claim,
    "second": claim,
    "space": lambda name: template("Namespace", name),
    "volume": volume,
    "note": lambda name: template("ConfigMap", name, data={"text": "hello"}),
}
DATA_KINDS = ("PersistentVolumeClaim", "PersistentVolume", "Namespace")
FAULTS = "preHook", "refused", "postHook", "unrendered"

_NAME = "{{ .Release.Name }}"
_CHART = chart(
    "{{ range .Values.objects }}\n---\n{{ toJson . }}\n{{ end }}\n",
    template("ConfigMap", f"{_NAME}-stamp", data={"stamp": "{{ .Values.stamp }} {{ not (not .Values.extra) }}"}),
    password_hook("pre-install", f"{_NAME}-password"),
    only_if("extra", claim(f"{_NAME}-extra")),
    only_if("preHook", failing_hook("pre-install,pre-upgrade")),
    only_if("postHook", failing_hook("post-install,post-upgrade")),
    only_if("refused", template("ConfigMap", f"{_NAME}-refused", data={"not a key": ""})),
    only_if("unrendered", '{{ fail "a value is wrong" }}'),
)


class Life:
    """A bundle from its first spec to its deletion. Each step returns a few words on what it did."""

    def __init__(self, bundle, rng, elsewhere, peers):
        self.bundle, self.api, self.rng = bundle, bundle.api, rng
        self.elsewhere = elsewhere
        self.peers = peers
        self.names = {slot: f"{bundle.name}-{slot}" for slot in SLOTS}
        self.wanted = []
        self.fault = None
        self.has_extra = True
        self.serial = 0
        self.precious = {}  # Data, and the hook's password once the release was live, by name.
        self.foreign = {}  # What others own, and how it looked when it became theirs.
        self.was_live = False
        self.has_a_way_back = False
        self.must_roll_back = False
        self.is_deleted = False
        self._provide_values()
        config = {"valuesFrom": [{"configMap": {"name": bundle.name}}]}
        bundle.define(_CHART, config=config, timeout="1h", helm={"historyLimit": 3})

    def good_spec(self):
        return self._apply(None, "Retry")

    def bad_spec(self):
        return self._apply(self.rng.choice(FAULTS), "Retry")

    def bad_spec_with_rollback(self):
        said = self._apply(self.rng.choice(FAULTS[:-1]), "Rollback")
        self.must_roll_back = self.has_a_way_back
        return said

    def toggle_values_from(self):
        self.has_extra = not self.has_extra
        self._provide_values()
        return "filled" if self.has_extra else "emptied"

    def lose_status(self):
        objects.lose_status(self.bundle)

    def lose_records(self):
        objects.lose_records(self.bundle)
        self.has_a_way_back = False

    def copy(self):
        candidates = self._own()
        if not candidates:
            return "nothing"
        original = self.rng.choice(candidates)
        self.serial += 1
        places = [{"name": f"{original.name}-copy{self.serial}"}]
        spaces = [self.elsewhere, *(own.name for own in candidates if own.kind == "Namespace")]
        places += [
            {"namespace": space}
            for space in spaces
            if original.namespace and not self.api.get(original.kind, original.name, space)
        ]
        made = objects.copy(original, **self.rng.choice(places))
        self.foreign[made] = _looks(made.body())
        return f"{original} to {made}"

    def relabel(self):
        """To a peer, whose revisions never list it. The spec lets go of it at the same time."""
        slots = {name: slot for slot, name in self.names.items()}
        candidates = [own for own in self._own() if own.name in slots]
        if self.fault or not candidates:  # A retry could be applying the object at this moment.
            return "nothing; " + self.good_spec()
        given = self.rng.choice(candidates)
        heir = self.rng.choice([peer for peer in self.peers if peer is not self]).bundle.name
        self.foreign[given] = _looks(objects.give(given, heir))
        self.precious.pop(given.name, None)
        self.names[slots[given.name]] = f"{self.bundle.name}-{slots[given.name]}{self.serial}"
        return f"{given} to {heir}; " + self.good_spec()

    def delete(self):
        self.bundle.delete()
        self.is_deleted = True

    def restore_bundle(self):
        objects.restore(self.bundle)

    def restore_everything(self):
        self.check()
        inside = [own for own in self._own() if own.namespace]
        for restored in objects.restore(self.bundle, *inside, *objects.records(self.bundle)):
            if restored.name in self.precious:
                self.precious[restored.name] = restored

    def restore_without_records(self):
        self.lose_records()
        self.restore_everything()

    def settle(self):
        """Raise an AssertionError while the controller has not finished with the last step."""
        body = self.bundle.body()
        if self.is_deleted:
            assert body is None, f"{self.bundle.name} is still there:\n{describe(body)}"
            return True
        conditions = {
            condition["type"]: condition
            for condition in body.get("status", {}).get("conditions", [])
            if condition["observedGeneration"] == body["metadata"]["generation"]
        }
        unsettled = f"{self.bundle.name} has not settled, with the fault {self.fault}:\n{describe(body)}"
        assert conditions.get("Installed", {}).get("status") == ("False" if self.fault else "True"), unsettled
        assert not self.must_roll_back or "Rolled back" in conditions["Ready"]["message"], unsettled
        if not self.fault:
            revisions, stamp = self.bundle.revisions(), self.bundle.get("ConfigMap", f"{self.bundle.name}-stamp")
            assert revisions and revisions[max(revisions)] == "deployed", f"{unsettled}\n{revisions}"
            assert body["status"]["release"]["revision"] == max(revisions), f"{unsettled}\n{revisions}"
            expected = f"{self.bundle.spec['config']['values']['stamp']} {str(self.has_extra).lower()}"
            assert stamp and stamp["data"]["stamp"] == expected, unsettled
            missing = {self.names[slot] for slot in self.wanted} - {own.name for own in self._own()}
            assert not missing, f"{unsettled}\n{missing} do not exist"
            self.was_live = self.has_a_way_back = True
        self.must_roll_back = False
        return True

    def check(self):
        """No data has changed its UID, nothing foreign was touched, and a deleted bundle left nothing of its own."""
        for followed, before in self.foreign.items():
            assert followed.fate() == "stays", f"{followed} is not the bundle's, and was {followed.fate()}"
            assert (now := _looks(followed.body())) == before, f"{followed} is not the bundle's: {before} became {now}"
        password = f"{self.bundle.name}-password"
        if self.is_deleted:
            occupied = {followed.namespace for followed in self.foreign}
            objects.assert_stay(*(own for own in self.precious.values() if own.name in occupied))
            objects.assert_deleted(*(own for own in self._own() if own.name not in {*occupied, password}))
            assert self.bundle.revisions() == {}
            return
        objects.assert_stay(*self.precious.values())
        for own in self._own():
            if own.kind in DATA_KINDS or (own.name == password and self.was_live):
                self.precious.setdefault(own.name, own)

    def _own(self):
        """What exists of all that a revision may have had."""
        kinds = {name: yaml.safe_load(SLOTS[slot](name))["kind"] for slot, name in self.names.items()}
        for suffix, kind in (("stamp", "ConfigMap"), ("extra", "PersistentVolumeClaim"), ("password", "Secret")):
            kinds[f"{self.bundle.name}-{suffix}"] = kind
        return [following(self.api, body) for name, kind in kinds.items() if (body := self.bundle.get(kind, name))]

    def _apply(self, fault, on_failure):
        self.serial += 1
        self.fault, self.wanted = fault, [slot for slot in SLOTS if self.rng.random() < 0.5]
        values = {
            "stamp": self.serial,
            "objects": [yaml.safe_load(SLOTS[slot](self.names[slot])) for slot in self.wanted],
        }
        self.bundle.apply(values=values | ({fault: True} if fault else {}), onFailure=on_failure)
        return f"{self.wanted}, with the fault {fault}" if fault else str(self.wanted)

    def _provide_values(self):
        data = {"values.yaml": "extra: true" if self.has_extra else ""}
        metadata = {"name": self.bundle.name, "namespace": "rukpak-system"}
        self.api.apply({"kind": "ConfigMap", "metadata": metadata, "data": data})


def _looks(body):
    """Without what Kubernetes' own controllers change."""
    metadata = {key: body["metadata"].get(key) for key in ("labels", "annotations", "ownerReferences")}
    return {**metadata, "data": body.get("data"), "spec": body.get("spec")}


STEPS = [
    *[Life.good_spec] * 6,
    *[Life.bad_spec, Life.bad_spec_with_rollback] * 3,
    *[Life.toggle_values_from, Life.copy, Life.relabel] * 2,
    Life.lose_status,
    Life.lose_records,
    Life.delete,
]
WHILE_THE_CONTROLLER_IS_DOWN = [
    Life.restore_bundle,
    Life.restore_everything,
    Life.restore_without_records,
    Life.lose_records,
    Life.lose_status,
]
