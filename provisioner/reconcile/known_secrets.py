"""Teaches one bundle's redactor which values are secret."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from provisioner import threads
from provisioner.api import source_passwords, values
from provisioner.api.errors import ProvisionerError, SourceError
from provisioner.api.redaction import Redactor
from provisioner.api.release import Record
from provisioner.api.source_spec import Source
from provisioner.api.values import Layer
from provisioner.sources.context import Context


class KnownSecrets:
    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        self._public: set[str] = set()
        self._values: int | None = None  # The hash of those that were learnt last.
        self._source_error: ProvisionerError | None = None

    async def learn_values(self, layers: Sequence[Layer]) -> None:
        if self._values != (key := hash(tuple(layers))):
            secret, public = await threads.compute(values.weight(layers), partial(_texts, layers))
            self.redactor.learn(secret)
            self._public |= public
            self._values = key

    async def learn_source(self, source: Source, error: ProvisionerError, context: Context) -> None:
        """The error may quote a server, which may repeat what it was sent. The Secrets are read once for each error."""
        if error is not self._source_error:
            self.redactor.learn(source_passwords.in_source(source))
            for kind, name in source.references:
                if kind == "Secret":
                    with suppress(SourceError):  # It does not exist.
                        self.redactor.learn(source_passwords.in_auth_secret(await context.read(kind, name)))
            self._source_error = error

    def learn_record(self, record: Record) -> None:
        """The Secret that a revision's values came from may have changed since, so all but the public ones count."""
        self.redactor.learn(record.secrets | (record.guarded_values - self._public))


def _texts(layers: Sequence[Layer]) -> tuple[set[str], set[str]]:
    """The secret ones and the public ones."""
    secret = {text for layer in layers if layer.is_secret for text in layer.texts()}
    return secret, {text for layer in layers if not layer.is_secret for text in layer.texts()}
