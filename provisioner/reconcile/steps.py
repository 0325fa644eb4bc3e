"""The path of one pass. It is level-triggered, so a restart at any line is safe."""

from dataclasses import replace

from provisioner.api.names import PRUNE, ROLLBACK
from provisioner.api.spec import Bundle
from provisioner.api.status import INSTALLED
from provisioner.cluster import bundles
from provisioner.reconcile.checks.health import observe
from provisioner.reconcile.journal import Journal
from provisioner.reconcile.policy import Policy
from provisioner.reconcile.release import approval, holding, own_release, patching, removal
from provisioner.reconcile.release.adoption.advance import advance
from provisioner.reconcile.release.adoption.progress import unfinished
from provisioner.reconcile.release.converge import Converger
from provisioner.reconcile.results import Held, HoldNoted, Performed, Result, Serving, Verb, Warned, WarningsOff
from provisioner.reconcile.state import BundleState
from provisioner.reconcile.target import Target

_SUSPENDED = Held("Suspended", "spec.suspend is true; nothing is fetched, installed or upgraded")


async def reconcile(bundle: Bundle, target: Target, state: BundleState, journal: Journal, policy: Policy) -> bool:
    """Add each step's results to the journal. Return False if the bundle has gone, and so has no status any more."""
    if bundle.deleting:
        bundle = await state.finalizer.as_deleted(bundle, target)
    converger = Converger(bundle, target, journal, state.executor, policy.shard.name, state.approval)
    state.order.notice(bundle)
    if bundle.deleting or bundle.body["spec"].get("health", {}).get("warnings") == "Ignore":
        journal.add(WarningsOff())
    journal.add(state.retry.heed(bundle, journal.status))
    if refusal := await policy.refusal(bundle, journal.status, target):
        state.stop_watching()
        await state.rukpak.take_over(bundle, target, journal, may_act=False)
        journal.add(refusal)
    elif not bundle.deleting:
        await _maintain(converger, state)
    elif await _remove(converger, state):
        return False
    journal.add(state.retry.completed(bundle))
    for request in (PRUNE, ROLLBACK):
        if request in bundle.annotations:  # Whoever asked reads the status once the request is gone.
            await journal.write()
            await bundles.remove_annotation(target.own, bundle, request)
    return True


async def _maintain(converger: Converger, state: BundleState) -> None:
    bundle, spec, target, journal = converger.bundle, converger.bundle.spec, converger.target, converger.journal
    journal.add(state.rounds.advance(bundle))  # Its wake-up also catches what a watch has missed.
    round = state.rounds.number
    await state.finalizer.hold(bundle, target)
    await state.recovery.recover(bundle, target, journal)
    await state.rukpak.take_over(bundle, target, journal, may_act=True)
    if await holding.update(bundle, target, journal):
        state.retry.begin_anew()

    action = await _deploy(converger, state)
    journal.add(await converger.idle())
    drift, live = await state.drift.repair(bundle, journal.status, target, action, journal.announce, round)
    journal.add(drift)
    journal.add(await state.warnings.check(bundle, journal.stored, target, live, journal.announce, round))
    journal.add(await state.rules.warn(bundle, target))
    if health := await state.health.examine(spec, journal.status, target, live, round):
        health = state.warnings.qualify(state.warnings.doubt_serving(health), spec, journal.status)
        health = await state.executor.outages.qualify(health, target)
        journal.add(health)
        if journal.is_true(INSTALLED) and not isinstance(health, Serving):
            await converger.verify(health)
    journal.add(await observe(spec, target))
    journal.add(await advance(spec, target, journal))
    installed = state.drift.installed
    journal.add(await state.leftovers.prune(bundle, journal.status, target, installed, journal.announce, round))
    journal.add(state.leftovers.hold(spec))
    journal.add(*await state.gates.check(bundle, journal.status, journal.stored, target))


async def _deploy(converger: Converger, state: BundleState) -> Performed | None:
    bundle, journal = converger.bundle, converger.journal
    await state.values_watch.follow(bundle.spec.config, converger.target)
    way_back = journal.status.hold
    hold = _SUSPENDED if bundle.spec.suspend else None if way_back else state.order.cycle(bundle)
    if hold:
        await state.source.read_values(bundle.spec, converger.target.cluster)  # The notes may still quote a secret one.
        journal.add(hold)
        return await converger.go_back(way_back) if way_back else None
    resolution = await state.source.resolve(bundle.name, bundle.spec, converger.target.cluster, bundle.generation)
    journal.add(*resolution.results)
    journal.add(state.retry.look_back(bundle, journal.status))
    if way_back:
        journal.add(Warned("values"), Warned("patches"))  # The spec's are not in use.
        return await converger.go_back(way_back)
    if not (resolution.desired or resolution.problem):
        journal.add(approval.still_waiting(bundle, journal.stored))

    async def obstacle(verb: Verb) -> Result | None:
        if resolution.desired and bundle.spec.source.verify and not state.source.follower.settled:
            return Result(again_in=0)  # The keys may have changed while the action waited for its turn.
        return state.rukpak.obstacle or await state.order.unready_dependency(bundle, verb)

    with state.trigger.explaining(bundle, resolution.desired, await converger.target.release(), journal):
        action = await converger.deploy(resolution, obstacle)
    if resolution.desired or not bundle.spec.patches:
        journal.add(await patching.warn(resolution.desired, converger.target))
    return action


async def _remove(converger: Converger, state: BundleState) -> bool:
    bundle, target, journal = converger.bundle, converger.target, converger.journal
    state.stop_checking()
    journal.add(HoldNoted(None, None) if journal.status.hold else Result())
    await state.recovery.recover(bundle, target, journal)
    await state.rukpak.take_over(bundle, target, journal, may_act=True)
    if own_release.holds_the_controller(target):
        converger = replace(converger, bundle=(bundle := bundle.orphaning()))
    if obstacle := await state.order.remaining_dependents(bundle, journal.announce):
        journal.add(obstacle)
        return False
    # An adoption that is given up hands everything back, so nobody loses what they use.
    if not unfinished(journal.status) and (in_use := await state.rules.remaining_users(bundle, target)):
        journal.add(in_use)
        return False
    if not await removal.remove(converger, state.drift.installed):
        return False
    await state.finalizer.let_go(bundle, target)
    return True
