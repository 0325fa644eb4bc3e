"""Takes our marks off an object whose adoption is not going to be completed."""

from provisioner.api import ownership
from provisioner.api.adoption import Entry, Progress
from provisioner.api.names import OWNER_KIND, OWNER_NAME, Object
from provisioner.cluster.survey import Survey


async def unmark(survey: Survey, progress: Progress, entry: Entry) -> None:
    """With the marks on, a later release of this name would take the object for its own, and might delete it."""
    found = await survey.find(entry.ref)
    if not (found.path and found.live) or survey.obstacle(found):
        return
    metadata: Object = {}
    if entry.step is None:  # Whatever its UID: a restored object has a new one, and the same marks.
        metadata["labels"] = dict.fromkeys((OWNER_KIND, OWNER_NAME))
        if entry.marked or progress.release == "Ours":
            metadata["annotations"] = dict.fromkeys((ownership.RELEASE_NAME, ownership.RELEASE_NAMESPACE))
    elif entry.marked and ownership.is_kept(found.live) and found.live["metadata"]["uid"] == entry.uid:
        metadata["annotations"] = {ownership.POLICY: None}  # Version 0.1.0 kept Helm from deleting it in this way.
    if metadata:
        await survey.cluster.patch(found.path, {"metadata": metadata})
