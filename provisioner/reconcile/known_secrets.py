"""Teaches one bundle's redactor which values are secret, and says for how long they can still appear."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from provisioner import threads
from provisioner.api import source_passwords, values
from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.api.patch_spec import Patch
from provisioner.api.redaction import Redactor
from provisioner.api.release import Record
from provisioner.api.source_spec import Source
from provisioner.api.values import Layer
from provisioner.formats.patches import steps
from provisioner.helm.secret_lessons import teach
from provisioner.sources.context import Context

_REVISIONS = 5  # Besides the deployed one. An older record teaches its secrets again when it is read.
_VALUES, _SOURCE, _PATCHES = ("spec", "values"), ("spec", "source"), ("spec", "patches")


class KnownSecrets:
    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        self._memory = redactor.memory
        self._public: deque[set[str]] = deque(maxlen=_REVISIONS)  # The last few versions of the other values.
        self._values: int | None = None  # The hash of those that were learnt last.
        self._patches: Sequence[Patch] = ()
        self._source_error: ProvisionerError | None = None
        self._deployed = 0
        self._attempted = 0  # The revision that was last begun, until its record is seen.

    async def learn_values(self, layers: Sequence[Layer]) -> None:
        if self._values != (key := hash(tuple(layers))):
            secret, public = await threads.compute(values.weight(layers), partial(_texts, layers))
            self._values = None
            self._memory.release(_VALUES)
            await teach(self.redactor, secret, partial(self._memory.holding, _VALUES))
            self.regard_as_public(public)
            self._values = key

    def regard_as_public(self, texts: set[str]) -> None:
        """These are not masked for merely being among a record's values."""
        if texts not in self._public:
            self._public.append(texts)

    async def learn_patches(self, patches: Sequence[Patch]) -> None:
        """Raises ContentError if one cannot be read."""
        if patches != self._patches:
            read = await threads.run(partial(steps.read, patches))
            with self._memory.replacing(_PATCHES):
                self.redactor.learn(text for step in read for text in step.secrets())
            self._patches = patches

    async def learn_source(self, source: Source, error: ProvisionerError, context: Context) -> None:
        """The error may quote a server, which may repeat what it was sent. The Secrets are read once for each error."""
        if error is not self._source_error:
            passwords = list(source_passwords.in_source(source))
            self.redactor.learn(passwords)  # Even if a Secret cannot be read.
            for kind, name in source.references:
                if kind == "Secret":
                    with suppress(SourceError):  # It does not exist.
                        passwords += source_passwords.in_auth_secret(await context.read(kind, name))
            with self._memory.replacing(_SOURCE):
                self.redactor.learn(passwords)
            self._source_error = error

    async def learn_record(self, record: Record, *, is_deployed: bool = False) -> None:
        """The Secret that a revision's values came from may have changed since, so all but the public ones count."""
        number = record.versions.revision
        self._deployed = number if is_deployed else self._deployed
        self._attempted = 0 if number == self._attempted else self._attempted
        secret = record.secrets | record.guarded_values.difference(*self._public)
        await teach(self.redactor, secret, partial(self._holding, number))

    @contextmanager
    def making(self, number: int, copy_of: int = 0) -> Iterator[None]:
        """A revision also holds what Helm looks up for it. An attempt that left no record installed nothing."""
        self._memory.release(("revision", number), was_used=number != self._attempted)
        self._attempted = number
        with self._holding(number, copy_of):
            yield

    @contextmanager
    def _holding(self, number: int, copy_of: int = 0) -> Iterator[None]:
        with self._memory.holding(("revision", number), also=("revision", copy_of)):
            self._memory.keep_latest("revision", _REVISIONS, besides=self._deployed)
            yield


def _texts(layers: Sequence[Layer]) -> tuple[set[str], set[str]]:
    """The secret ones and the public ones."""
    secret = {text for layer in layers if layer.is_secret for text in layer.texts()}
    return secret, {text for layer in layers if not layer.is_secret for text in layer.texts()}
