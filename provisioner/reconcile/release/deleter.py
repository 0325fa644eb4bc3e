"""Every deletion of an installed object goes through here: read it, ask `api/deletion.py`, and delete what was read."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from provisioner.api import deletion, ownership
from provisioner.api.adoption import Entry
from provisioner.api.deletion import ABSENT, Case, Decision, Occasion, Verdict
from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import NOTHING, Listing
from provisioner.api.manifests import Ref
from provisioner.api.names import Object
from provisioner.cluster.client import METADATA, ApiError
from provisioner.cluster.discovery import Resource
from provisioner.cluster.occupants import Occupants, Unsearchable
from provisioner.helm.gateway.guard import Guard
from provisioner.reconcile.release.terminating import Terminating
from provisioner.reconcile.target import Target

_MOST_TRIES = 10


class Deleter:
    """For one action or one step. `wanted` is what a revision still has, which keeps its Namespace and its CRD."""

    def __init__(self, target: Target, wanted: Listing = NOTHING, also_listed: Listing = NOTHING) -> None:
        """`also_listed` is for a forecast: what the inventory will have by the time of the action."""
        self.verdicts: dict[Ref, Verdict] = {}  # Of the objects that were found.
        self.held: dict[Ref, Terminating] = {}  # Those that are going, but had a finalizer when we last looked.
        self._target = target
        self._wanted = wanted
        self._also_listed = also_listed
        self._held_paths: set[str] = set()
        self._resources: dict[tuple[str, str], Resource | None] = {}

    async def locate(self, ref: Ref) -> tuple[Ref, str | None]:
        """The cluster may have changed since the object was listed, so each kind is looked up afresh."""
        if (kind := (ref.api_version, ref.kind)) not in self._resources:
            self._resources[kind] = await self._target.discovery.in_any_version(ref, fresh=True)
        if not (resource := self._resources[kind]):
            return ref, None
        ref = replace(resource.place(ref, self._target.namespace), api_version=resource.api_version)
        return ref, resource.path(ref.namespace, ref.name)

    async def delete(self, ref: Ref, occasion: Occasion, *, foreground: bool = False) -> Verdict:
        _, path = await self.locate(ref)
        return await self._delete(path, partial(self._case, occasion=occasion), _policy(foreground)) if path else ABSENT

    async def make_room(self, ref: Ref, *, keep_dependents: bool) -> Verdict:
        """For an object that is to be created again."""
        _, path = await self.locate(ref)
        case = partial(self._case, occasion=Occasion.RECREATED)
        return await self._delete(path, case, "Orphan" if keep_dependents else "Background") if path else ABSENT

    async def still_held(self) -> list[Terminating]:
        """Read them again, since most finalizers take only a moment."""
        paths = {ref: path for ref in self.held if (path := (await self.locate(ref))[1])}
        held = {ref: await self._target.own.get(path, accept=METADATA) for ref, path in paths.items()}
        found = (Terminating.of(ref, live) for ref, live in sorted(held.items(), key=lambda pair: pair[0]))
        self.held = {item.ref: item for item in found if item and item.finalizers}
        return list(self.held.values())

    async def preview(self, ref: Ref, occasion: Occasion) -> Verdict:
        """What `delete` would decide, short of looking inside the object."""
        _, path = await self.locate(ref)
        live = await self._read(path) if path else None
        return deletion.judge(live, self._case(live, occasion)) if live and not _is_going(live) else ABSENT

    async def foresee(self, ref: Ref, occasion: Occasion) -> Verdict:
        """What `delete` would decide, once the objects that go with this one are gone."""
        verdict, (_, path) = await self.preview(ref, occasion), await self.locate(ref)
        holder = await self._read(path) if path and verdict.decision is Decision.DELETE_IF_VACANT else None
        return await self._unless_occupied(holder, occasion) if holder else verdict

    async def retire(self, entry: Entry, is_recorded: Callable[[Object], bool], *, foreground: bool) -> Verdict:
        """For an object that an adoption replaces."""
        _, path = await self.locate(entry.ref)

        def case(live: Object) -> Case:
            target = self._target
            return Case(
                target.name, target.namespace, Occasion.REPLACED, is_recorded(live), release=target.release_name
            )

        return await self._delete(path, case, _policy(foreground)) if path else ABSENT

    def guard(self, occasion: Occasion, *, hides_held: bool = False) -> Guard:
        """What stands between Helm and the objects during one action. `hides_held` leaves their waiting to us."""
        target = self._target
        return Guard(target.name, target.namespace, partial(self._for_helm, occasion, hides_held), target.release_name)

    async def _for_helm(self, occasion: Occasion, hides_held: bool, path: str, propagation: str) -> bool:
        """Helm's request does not say whether it is about a hook."""
        target = self._target
        if path == f"/api/v1/namespaces/{target.namespace}":  # Helm still needs its records, so that one comes last.
            return False

        def case(live: Object) -> Case:
            ref, inventory = Ref.of(live), target.inventory.current
            is_object = ref in inventory.objects and target.survey.in_release(live)
            return self._case(live, Occasion.HOOK if ref in inventory.hooks and not is_object else occasion)

        verdict = await self._delete(path, case, _policy(propagation == "Foreground"), is_for_helm=True)
        if hides_held and path in self._held_paths:
            return False
        return verdict.decision in (Decision.DELETE, Decision.ABSENT)

    def _case(self, live: Object, occasion: Occasion) -> Case:
        ref, inventory = Ref.of(live), self._target.inventory.current
        adoption, is_spared = inventory.adoption, ref in inventory.spared
        is_adopted = adoption is not None and adoption.entry(ref) is not None
        listed = inventory.hooks if occasion is Occasion.HOOK else inventory.objects
        return Case(
            self._target.name,
            self._target.namespace,
            occasion,
            is_listed=ref in listed or ref in self._also_listed,
            is_being_adopted=is_adopted and adoption is not None and adoption.phase != "Complete",
            is_spared=is_spared,
            was_inherited=is_spared and is_adopted,
            release=self._target.release_name,
        )

    async def _delete(
        self, path: str, case_of: Callable[[Object], Case], propagation: str, *, is_for_helm: bool = False
    ) -> Verdict:
        for _ in range(_MOST_TRIES):
            if not (live := await self._read(path)):
                return ABSENT
            ref, case = Ref.of(live), case_of(live)
            verdict = deletion.judge(live, case)
            if _is_going(live):
                if verdict.decision in (Decision.DELETE, Decision.DELETE_IF_VACANT):  # What is to stay is not awaited.
                    self._note_held(ref, path, live, case.occasion)
                return ABSENT
            if verdict.decision is Decision.DELETE_IF_VACANT:
                verdict = await self._unless_occupied(live, case.occasion)
            if is_for_helm and case.occasion is Occasion.HOOK and verdict.decision is Decision.LET_GO:
                # Helm would go on to write its hook over the object.
                raise ProvisionerError(f"{ref} has the name of one of the chart's hooks, and {verdict.because}")
            if verdict.decision is not Decision.DELETE or await self._send(path, live, propagation, case.occasion):
                self.verdicts[ref] = verdict
                return verdict
        raise ProvisionerError(f"Cannot delete {ref}: it changed each time after we had checked whose it is")

    async def _read(self, path: str) -> Object | None:
        target = self._target
        try:
            live = await target.cluster.get(path)
        except ApiError as error:
            # An account may have gone with its namespace, and all that it had there is going too.
            if error.code != 403 or target.cluster is target.own:
                raise
            live = await target.own.get(path, accept=METADATA)
            if live and "deletionTimestamp" not in live["metadata"]:
                raise
            return None
        return live

    def _note_held(self, ref: Ref, path: str, live: Object, occasion: Occasion) -> None:
        if occasion is not Occasion.HOOK and (held := Terminating.of(ref, live)) and held.finalizers:
            self.held[ref] = held
            self._held_paths.add(path)

    async def _send(self, path: str, live: Object, propagation: str, occasion: Occasion) -> bool:
        """Return False if it has changed since we read it, since it may have changed hands."""
        options = {
            "preconditions": {key: live["metadata"][key] for key in ("uid", "resourceVersion")},
            "propagationPolicy": propagation,
        }
        try:
            self._note_held(Ref.of(live), path, await self._target.cluster.request("DELETE", path, options), occasion)
        except ApiError as error:
            if error.code not in (404, 409):
                raise ApiError(error.code, f"Cannot delete {Ref.of(live)}: {error}") from error
            return error.code == 404
        return True

    async def _unless_occupied(self, holder: Object, occasion: Occasion) -> Verdict:
        target, ref = self._target, Ref.of(holder)
        # No account short of an administrator may list every kind, so we look into a Namespace ourselves.
        cluster = target.own if ref.kind == "Namespace" else target.cluster
        try:
            occupant = await Occupants(cluster, target.discovery, lambda live: self._goes(live, occasion)).first(holder)
        except Unsearchable as error:
            return Verdict(Decision.KEEP, f"the cluster cannot say what it holds: {error}")
        except ApiError as error:
            raise ApiError(error.code, f"Cannot tell whether {ref} holds others' objects: {error}") from error
        if occupant is None:
            return Verdict(Decision.DELETE)
        example = occupant if cluster is target.cluster else f"a {occupant.kind}"
        return Verdict(Decision.KEEP, f"it holds objects that are to stay, such as {example}")

    def _goes(self, live: Object, occasion: Occasion) -> bool:
        ref, inventory = Ref.of(live), self._target.inventory.current
        if ownership.is_record(live, self._target.release_name, self._target.namespace):
            return occasion is Occasion.UNINSTALLED
        if ref in inventory.hooks and ref not in inventory.objects:
            occasion = Occasion.HOOK
        elif occasion in (Occasion.HOOK, Occasion.REPLACED) or ref in self._wanted:
            return False
        return deletion.judge(live, self._case(live, occasion)).decision is Decision.DELETE


def _is_going(live: Object) -> bool:
    return "deletionTimestamp" in live["metadata"]


def _policy(foreground: bool) -> str:
    return "Foreground" if foreground else "Background"
