"""Objects that a revision would write, and that someone else has made."""

from dataclasses import replace

from provisioner.api.errors import ProvisionerError
from provisioner.api.inventory import Listing
from provisioner.api.manifests import Document
from provisioner.api.spec import Spec
from provisioner.api.text import plural
from provisioner.cluster.survey import Found, Survey
from provisioner.reconcile.release.adoption import flux
from provisioner.reconcile.target import Target


async def refuse(
    documents: list[Document], hooks: list[Document], spec: Spec, target: Target, survey: Survey, *, is_upgrade: bool
) -> list[Found]:
    """Return what was found of the data, and of the objects that no deployed revision of ours has."""
    deployed = await target.our_deployed_record()
    # Helm would put its marks on data that a person has made anew, and a deletion would then take it.
    known = {ref for ref in deployed.objects if not ref.holds_data} if deployed else set()
    survey = replace(survey, unlabelled_hooks=await unlabelled_hooks(target))
    idle = {"pre-install", "post-install"} if is_upgrade else set()
    idle |= set() if spec.helm.test else {"test", "test-success"}
    hooks = [hook for hook in hooks if hook.hook_events - idle and not spec.helm.disable_hooks]
    new = await survey.rendered(documents, lambda ref: ref not in known) + await survey.rendered(hooks)
    await flux.refuse_to_compete(documents, target, survey, new)

    clashes = [(found.ref, survey.obstacle(found)) for found in new if survey.is_clash(found)]
    free = [str(ref) for ref, obstacle in clashes if not (obstacle or spec.adopt.enabled)]
    problems = []
    if free:
        count = f"{plural(len(free), 'object')} already exist{'' if free[1:] else 's'}"
        advice = "to take over in place, set spec.adopt.enabled (see `kubectl bundle migrate`)"
        problems.append(f"{count}; {advice}: {', '.join(free)}")
    if obstacles := [obstacle for _, obstacle in clashes if obstacle]:
        problems.append(f"These cannot be taken, even with spec.adopt: {'; '.join(obstacles)}")
    if problems:
        raise ProvisionerError(f"Nothing was changed. {'. '.join(problems)}")
    return new


async def unlabelled_hooks(target: Target) -> Listing:
    release = await target.release()
    theirs = [revision for revision in release.current if not revision.made_by_us] if release else []
    records = [record for revision in theirs if (record := await target.record(revision))]
    return Listing.of((hook.ref for record in records for hook in record.hooks), target.namespace)
