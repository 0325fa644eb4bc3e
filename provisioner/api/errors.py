"""Failures whose message is meant for a person: it names the thing, the cause and the way out."""


class ProvisionerError(Exception):
    """An expected failure. It is shown without a traceback."""


class SourceError(ProvisionerError):
    """The source's files could not be had."""


class ContentError(ProvisionerError):
    """The files are not a valid bundle."""
