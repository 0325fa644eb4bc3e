"""Teaches one bundle's redactor which values are secret."""

from collections.abc import Sequence

from provisioner.api.redaction import Redactor
from provisioner.api.release import Record
from provisioner.api.values import Layer


class KnownSecrets:
    def __init__(self, redactor: Redactor) -> None:
        self.redactor = redactor
        self._public: set[str] = set()

    def learn_values(self, layers: Sequence[Layer]) -> None:
        for layer in layers:
            if layer.is_secret:
                self.redactor.learn(layer.texts())
            else:
                self._public |= layer.texts()

    def learn_record(self, record: Record) -> None:
        """The Secret that a revision's values came from may have changed since, so all but the public ones count."""
        self.redactor.learn(record.secrets | (record.guarded_values - self._public))
